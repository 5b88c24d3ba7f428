from sameface.cli import main

main()

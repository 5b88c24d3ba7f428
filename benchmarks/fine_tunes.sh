#!/usr/bin/env bash
# The papers' comparisons as small fine-tunes of the default recogniser: fine_tunes.sh DATA OUT
set -euo pipefail
data=$1 out=$2

tune() { sameface train "$2" --data "$data/train" --out "$out/$1" "${@:3}"; }
compare() { sameface bench "$2" "$data/$3" --out "$out/$1-$2" --fmr 1e-3 "${@:4}"; }
models() { for name in "$@"; do echo "--model=$out/$name"; done; }

# No learning, but the same calibration people as every other run.
tune untuned arcface --steps 1 --set learning_rate=0

tune maskinv-arcface arcface --steps 100
tune elasticface-aug arcface --steps 100 --set loss=elasticface
tune maskinv-lg maskinv --set high_from=1
tune maskinv-hg maskinv
tune focusface focusface --steps 100
tune eum eum
tune maskinv-long maskinv --steps 1200 --set high_guidance=3e5 --set mirrored_teacher=true \
    --set mask_probability=0.7 --set degrade_probability=0.25
mapfile -t masked < <(models untuned maskinv-{arcface,lg,hg,long} elasticface-aug focusface eum)
compare masks mfr2 mfr2 "${masked[@]}"
compare masks rof rof "${masked[@]}"
compare masks lfw lfw --masked "${masked[@]}"
compare masks cfp-fp cfp --masked "${masked[@]}"

for adaptive in false true; do
    for losses in arcface:false:false intra:true:false inter:false:true both:true:true; do
        IFS=: read -r name intra inter <<<"$losses"
        tune "$name-adaptive-$adaptive" disguise --steps 60 --set intra="$intra" --set inter="$inter" --set adaptive="$adaptive"
    done
done
mapfile -t disguised < <(models untuned {arcface,intra,inter,both}-adaptive-{false,true})
pair="$out/both-adaptive-true=0.6,$out/untuned=0.4"
compare disguise rof rof "${disguised[@]}" --model "feature:$pair" --model "score:$pair"

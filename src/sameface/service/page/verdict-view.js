const LOWEST_SCORE = -0.2;

const position = (score) => `${(100 * (Math.max(score, LOWEST_SCORE) - LOWEST_SCORE)) / (1 - LOWEST_SCORE)}%`;

/** Shows a verdict, with its score and threshold on one scale. */
class VerdictView extends HTMLElement {
  #latest = 0;

  connectedCallback() {
    this.append(document.getElementById("verdict-template").content.cloneNode(true));
    this.reset();
  }

  reset() {
    this.#latest += 1;
    this.say("", this.getAttribute("hint"));
  }

  /** Runs `request` and hands its answer to `then`, unless something newer has happened meanwhile. */
  async follow(request, then) {
    const number = ++this.#latest;
    this.say("", "Working…");
    try {
      const answer = await request();
      if (number === this.#latest) then(answer);
    } catch (error) {
      if (number === this.#latest) this.say("Not done", error.message, null);
    }
  }

  say(headline, detail, outcome) {
    this.dataset.outcome = outcome;
    this.querySelector(".headline").textContent = headline;
    this.querySelector(".detail").textContent = detail;
    this.querySelector(".scale").hidden = true;
  }

  show({ match, score, threshold, reason, model }, yes, no) {
    if (match === null) return this.say("No decision", reason, null);
    this.say(match ? yes : no, `The ${model} score is ${match ? "above" : "below"} the threshold.`, match);
    const scale = this.querySelector(".scale");
    for (const [name, value] of Object.entries({ score, threshold })) {
      scale.style.setProperty(`--${name}`, position(value));
      scale.querySelector(`.${name}`).textContent = `${name}\n${value.toFixed(3)}`;
    }
    scale.ariaLabel = `Score ${score.toFixed(3)}, threshold ${threshold.toFixed(3)}`;
    scale.hidden = false;
  }
}

customElements.define("verdict-view", VerdictView);

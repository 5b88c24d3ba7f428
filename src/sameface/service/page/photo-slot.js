const COVERINGS = { none: "Uncovered", mask: "Mask", sunglasses: "Sunglasses", both: "Mask and sunglasses" };
const SHOWN_SIDE = 900;

/** Asks for a picture from the camera. Resolves to null when cancelled. */
async function takePhoto() {
  const dialog = document.getElementById("camera");
  const video = dialog.querySelector("video");
  const take = dialog.querySelector("[value=take]");
  const stream = await navigator.mediaDevices.getUserMedia({ video: { facingMode: "user", width: { ideal: 1280 } } });
  take.disabled = true;
  video.onloadeddata = () => {
    take.disabled = false;
    take.focus();
  };
  video.srcObject = stream;
  dialog.returnValue = "";
  dialog.showModal();
  await new Promise((resolve) => dialog.addEventListener("close", resolve, { once: true }));
  const still = new OffscreenCanvas(video.videoWidth, video.videoHeight);
  const taken = dialog.returnValue === "take";
  if (taken) still.getContext("2d").drawImage(video, 0, 0);
  for (const track of stream.getTracks()) track.stop();
  return taken ? still.convertToBlob({ type: "image/jpeg", quality: 0.92 }) : null;
}

/** Holds one photo, and fires "photo" when it changes. */
class PhotoSlot extends HTMLElement {
  file = null;
  #bitmap = Promise.resolve(null);

  connectedCallback() {
    this.append(document.getElementById("slot-template").content.cloneNode(true));
    const label = this.getAttribute("label");
    const input = this.querySelector("input");
    this.role = "group";
    this.ariaLabel = this.querySelector("h3").textContent = this.querySelector("canvas").ariaLabel = label;
    this.querySelector(".choose").onclick = () => input.click();
    this.querySelector(".camera").onclick = () =>
      takePhoto().then((photo) => this.#use(photo), () => this.#flag("The camera is not available"));
    input.onchange = () => {
      this.#use(input.files[0]);
      input.value = "";
    };
    this.ondragleave = () => this.classList.remove("dragging");
    this.ondragover = (event) => {
      event.preventDefault();
      this.classList.add("dragging");
    };
    this.ondrop = (event) => {
      event.preventDefault();
      this.classList.remove("dragging");
      this.#use(event.dataTransfer.files[0]);
    };
  }

  /** Draws the photo, with the face if the service found one. */
  async show(face) {
    const [canvas, crop, hint] = ["canvas", ".crop", ".stage p"].map((part) => this.querySelector(part));
    const pending = this.#bitmap;
    const bitmap = await pending;
    if (pending !== this.#bitmap) return;
    this.#flag(face ? COVERINGS[face.covering] : "");
    crop.hidden = !face?.crop;
    if (face?.crop) crop.src = face.crop;
    canvas.hidden = !bitmap;
    hint.hidden = Boolean(bitmap);
    hint.textContent = "This browser cannot preview the file";
    if (!bitmap) return;
    const scale = SHOWN_SIDE / Math.max(bitmap.width, bitmap.height);
    [canvas.width, canvas.height] = [bitmap.width * scale, bitmap.height * scale];
    const pen = canvas.getContext("2d");
    pen.scale(scale, scale);
    pen.drawImage(bitmap, 0, 0);
    if (!face) return;
    const [left, top, right, bottom] = face.box;
    pen.strokeStyle = pen.fillStyle = "#2ee6c5";
    pen.lineWidth = 6 / scale;
    pen.strokeRect(left, top, right - left, bottom - top);
    for (const [x, y] of face.landmarks) {
      pen.beginPath();
      pen.arc(x, y, (right - left) / 45, 0, 2 * Math.PI);
      pen.fill();
    }
  }

  #use(file) {
    if (!file) return;
    this.file = file;
    this.#bitmap = createImageBitmap(file).catch(() => null);
    this.show(null);
    this.dispatchEvent(new Event("photo"));
  }

  #flag(text) {
    const badge = this.querySelector(".badge");
    badge.textContent = text;
    badge.hidden = !text;
  }
}

customElements.define("photo-slot", PhotoSlot);

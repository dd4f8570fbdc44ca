// The viewer's tool from the keyboard: Shift with an arrow moves a sight, Enter clicks there, and X starts a box there.

const AIM_STEP = 14; // Screen pixels

class Aim {
  #at = null;
  #corner = null;

  constructor(viewer) {
    this.viewer = viewer;
    for (const [key, by] of Object.entries({ arrowleft: [-1, 0], arrowright: [1, 0], arrowup: [0, -1], arrowdown: [0, 1] })) {
      const otherwise = viewer.keys[key];
      viewer.keys[key] = (event) => (viewer.tool && event.shiftKey ? this.#move(by) : otherwise(event));
    }
    viewer.keys.x = () => {
      if (!viewer.tool) return;
      this.#corner = this.#corner ? null : this.#move([0, 0]);
      this.#draw();
    };
    viewer.stage.element.addEventListener("keydown", (event) => onKey(event, { enter: () => this.#fire(event) }));
    viewer.addEventListener("photo", () => this.reset());
  }

  reset() {
    this.#at = this.#corner = null;
    this.#draw();
  }

  #move(by) {
    const { stage } = this.viewer;
    const from = this.#at ?? stage.centre.map((share, axis) => Math.floor(share * stage.size[axis]));
    this.#at = from.map((value, axis) => clamp(value + by[axis] * Math.ceil(AIM_STEP / stage.scale), 0, stage.size[axis] - 1));
    stage.centre = this.#at.map((value, axis) => value / stage.size[axis]);
    stage.pan(0, 0);
    stage.element.focus();
    this.#draw();
    return this.#at;
  }

  #fire(event) {
    const { tool, stage } = this.viewer;
    if (!tool || !stage.image || !this.#at || event.repeat) return;
    if (this.#corner) tool.box(boxBetween(this.#corner, this.#at), {});
    else tool.click({ x: this.#at[0], y: this.#at[1] }, {});
    this.#corner = null;
    this.#draw();
  }

  #draw() {
    const sight = this.#at && { x: this.#at[0], y: this.#at[1], colour: "transparent", title: "Sight" };
    this.viewer.mark("aim", [sight, this.#corner && { box: boxBetween(this.#corner, this.#at) }].filter(Boolean));
  }
}

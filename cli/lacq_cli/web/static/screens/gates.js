// What is asked once: the service's token, and the person's name.

import { post } from "../api.js";
import { h } from "../dom.js";
import { browserId, namesUsedHere, person, setPerson } from "../memory.js";
import { field, form, modal } from "../widgets.js";

let signingIn = null;

export function nameScreen(proceed, { canCancel = false } = {}) {
  const input = h("input", { value: person() ?? "", maxLength: 80, pattern: ".*\\S.*", autofocus: true });
  let warnedOf = null;

  async function submit() {
    const by = input.value.trim();
    const { is_taken } = await post("people", { by, browser: browserId() });
    if (is_taken && by !== warnedOf && !namesUsedHere().includes(by)) {
      warnedOf = by;
      throw new Error(
        `someone already answers as “${by}” here. If that is you, continue. ` +
          "If not, choose another name, or you will replace and undo each other's answers",
      );
    }
    setPerson(by);
    await proceed();
  }

  return form(".card.gate", {
    title: "Who is answering?",
    text: "Each answer is kept under your name. Where several people answer one question, lacq takes the average.",
    fields: field("Your name", input),
    action: "Continue",
    submit,
    cancel: canCancel && (() => proceed()),
  });
}

/** Over whatever is on the screen, so that the request which needed the token goes on afterwards. */
export function signIn() {
  signingIn ??= new Promise((resolve) => {
    const input = h("input", { type: "password", autocomplete: "current-password" });
    const content = form(".fields", {
      title: "Sign in",
      text: ["Whoever started ", h("code", "lacq serve"), " has the token. Its terminal says where it is kept."],
      fields: field("Token", input),
      action: "Continue",
      submit: () => post("sign-in", { token: input.value.trim() }).then(() => dialog.close()),
    });
    const dialog = modal(".prompt", "Sign in", content);
    dialog.addEventListener("close", resolve);
  }).finally(() => (signingIn = null));
  return signingIn;
}

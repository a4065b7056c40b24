// What is asked once: the service's token, and the person's name.

import { post } from "../api.js";
import { h } from "../dom.js";
import { act } from "../widgets.js";

const NAME_KEY = "lacq.person";

export const person = () => localStorage.getItem(NAME_KEY);

export function nameScreen(proceed) {
  const input = h("input", { value: person() ?? "", maxLength: 80, pattern: ".*\\S.*", autocomplete: "name" });
  const text = "Each answer is kept under your name. Where several people answer one question, lacq takes the average.";
  return gate("Who is answering?", text, "Your name", input, async () => {
    localStorage.setItem(NAME_KEY, input.value.trim());
    await proceed();
  });
}

export function signInScreen(proceed) {
  const input = h("input", { type: "password", autocomplete: "current-password" });
  const text = ["Whoever started ", h("code", "lacq serve"), " has the token. Its terminal says where it is kept."];
  return gate("Sign in", text, "Token", input, async () => {
    await post("sign-in", { token: input.value.trim() });
    await proceed();
  });
}

function gate(title, text, label, input, submit) {
  const form = h(
    "form.card.gate",
    { onsubmit: (event) => (event.preventDefault(), act(form, submit)) },
    h("h1", title),
    h("p.muted", text),
    h("label.field", label, Object.assign(input, { required: true })),
    h("button.primary", "Continue"),
  );
  return form;
}

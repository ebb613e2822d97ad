import { createElement, getElement } from "./dom.js";

// Each row is the keys, the action and the help text. `handleKey` reads rows without an action.
const SHORTCUTS = [
  [["1–9"], null, "Give or take back an item. With no items, type the points."],
  [["Shift+1–9"], null, "Give half of an item"],
  [["f"], "giveFull", "Full points"],
  [["0"], null, "Zero points"],
  [["o"], "editOverride", "Type the score, overriding the items"],
  [["Delete", "Backspace"], "clearScore", "Clear the score"],
  [["c"], "editComment", "Write a comment. Esc leaves it; Ctrl+Enter goes on."],
  [["r"], "openComments", "Reuse a comment"],
  [["g"], "toggleGroup", "Mark identical answers together"],
  [["p"], "reuseEarlierMark", "Use the previous mark"],
  [["u"], "undo", "Undo"],
  [["n"], "showNextUnmarked", "Next unmarked answer"],
  [["ArrowRight", "j"], "showNext", "Next answer"],
  [["ArrowLeft", "k"], "showPrevious", "Previous answer"],
  [["]"], "showNextSection", "Next question"],
  [["["], "showPreviousSection", "Previous question"],
  [["l"], "openList", "List the answers"],
  [["s"], "toggleNames", "Show or hide names"],
  [["e"], "openPoints", "Change item points"],
  [["a"], "accept", "Accept the automatic score"],
  [["Shift+A"], "acceptAll", "Accept it in all of a submission's open cells"],
  [["Shift+Z"], "zeroAll", "Zero for all of a submission's unscored cells"],
  [["x"], "showConflict", "Show a conflict"],
  [["m"], "keepOwnMark", "In a conflict, keep your mark"],
  [["t"], "takeStoredMark", "In a conflict, take the stored mark"],
  [["?"], "openHelp", "Help"],
];
const KEY_LABELS = { ArrowRight: "→", ArrowLeft: "←" };
const REPEATABLE_ACTIONS = ["showNext", "showPrevious"];
const isLetter = (key) => /^[a-z]$/i.test(key);

export function installKeyboard(workspace, runAction) {
  const { settings } = workspace.backend;
  const checkbox = getElement("shortcuts-enabled");
  checkbox.checked = settings.get("shortcuts") ?? true;
  checkbox.onchange = () => settings.trySet("shortcuts", checkbox.checked);
  for (const [keys, , description] of SHORTCUTS) {
    const labels = keys.map((key) => createElement("kbd", {}, KEY_LABELS[key] ?? key));
    getElement("shortcuts").append(
      createElement("dt", {}, ...labels),
      createElement("dd", {}, description),
    );
  }
  document.addEventListener("keydown", (event) => {
    if (event.isComposing || event.defaultPrevented || document.querySelector("dialog[open]"))
      return;
    // A closed dialog's field keeps the focus until the next frame.
    const isInField = (selector) =>
      event.target.matches(selector) && !event.target.closest("dialog");
    const hasCommandKey = (event.ctrlKey && !event.getModifierState("AltGraph")) || event.metaKey;
    if (hasCommandKey && event.key === "s" && workspace.backend.share) {
      event.preventDefault();
      runAction("saveFile");
    } else if (isInField("input.points") && isLetter(event.key) && !hasCommandKey) {
      // A letter is no part of a number, so "3 n" gives 3 points and goes on.
      getElement("work").focus();
      if (checkbox.checked) handleKey(event, workspace, runAction);
    } else if (isInField("textarea, input:not([type=checkbox])")) {
      handleFieldKey(event, hasCommandKey, runAction);
    } else if (!hasCommandKey && checkbox.checked) {
      handleKey(event, workspace, runAction);
    }
  });
}

function handleFieldKey(event, hasCommandKey, runAction) {
  const isSubmit = event.key === "Enter" && (hasCommandKey || event.target.matches("input"));
  if (!isSubmit && event.key !== "Escape") return;
  event.preventDefault();
  // Leaving a field commits it. The arrow keys then scroll the answer.
  getElement("work").focus();
  if (isSubmit && hasCommandKey) runAction("showNextUnmarked");
}

function handleKey(event, workspace, runAction) {
  // Caps Lock must not turn "accept" into "accept all".
  const key = !isLetter(event.key)
    ? event.key
    : event.shiftKey
      ? `Shift+${event.key.toUpperCase()}`
      : event.key.toLowerCase();
  const action = SHORTCUTS.find(([keys]) => keys.includes(key))?.[1];
  // Alt+arrow belongs to the browser, but some layouts need Alt for a bracket.
  if (event.altKey && !"[]".includes(key)) return;
  if (key.startsWith("Arrow") && event.target.closest("pre, table, math")) return;
  if (event.repeat && !REPEATABLE_ACTIONS.includes(action)) return;
  const isDigit = /^\d$/.test(key);
  const shiftedDigit = event.shiftKey && /^Digit([1-9])$/.exec(event.code)?.[1];
  if (action) runAction(action);
  // The key's default action then types the digit into the focused field.
  else if (isDigit && !workspace.entry?.cellView.items.length) return runAction("editOverride");
  else if (key === "0") runAction("giveZero");
  else if (isDigit) runAction("toggleItem", key - 1);
  else if (shiftedDigit) runAction("toggleItem", shiftedDigit - 1, 0.5);
  else return;
  event.preventDefault();
}

// The API words a refused value for programmers: "body.alarm_budget: Input should be less than 5."
import { sentenceCase } from "./format.js";

const PROBLEM = /(?<=^|; )(?<place>(?:body|query|path)\b[^:;]*|[\w.[\]]+(?=: (?:\w+ should|must) )): (?<cause>.*?)(?=; \S+: |\.?$)/g;
const CAUSES = [
  [/^String should match pattern .*/, "has a character that is not allowed there"],
  [/^Field required/, "is needed"],
  [/^Input should be a valid integer.*/, "must be a whole number"],
  [/^Input should be a (valid|finite) number.*/, "must be a number"],
  [/^Input should be a valid date.*/, "must be a date and time"],
  [/^\w+ should/, "must"],
  ["less than or equal to", "at most"],
  ["greater than or equal to", "at least"],
  [/ after validation/, ""],
];

// `labelOf` gives the words that a form has for a name of the API, if any.
export const inPlainWords = (message, labelOf) =>
  message.replace(PROBLEM, (_, place, cause) => {
    const names = place.replace(/^(body|query|path)\b/, "").match(/[a-z]\w*/gi) ?? [];
    const plain = CAUSES.reduce((text, [raw, words]) => text.replace(raw, words), cause);
    if (!names.length) return plain.replace(/^./, (first) => first.toUpperCase());
    const label = names.map((name) => labelOf?.(name)).findLast(Boolean) ?? sentenceCase(names.at(-1));
    return `“${label}”${/^(must|is|has) /.test(plain) ? "" : ":"} ${plain}`;
  });

export const RATINGS = {
  acceptable: ["Acceptable", "good"],
  marginal: ["Marginal", "warn"],
  not_acceptable: ["Not acceptable", "bad"],
  undecided: ["Undecided", ""],
};

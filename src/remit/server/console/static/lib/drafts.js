// Unsent text. It outlives a reload or an expired session, but not the tab, a sign-out or a change of user.

const stored = (use) => {
  try {
    return use(sessionStorage);
  } catch {
    return null; // Storage is full, or turned off.
  }
};

export const draftOf = (name) => stored((storage) => storage.getItem(`draft:${name}`)) ?? "";
export const saveDraft = (name, text) => stored((storage) => storage.setItem(`draft:${name}`, text));
export const forgetDrafts = () => stored((storage) => storage.clear());

export function keepDraftsFor(user) {
  if (stored((storage) => storage.getItem("user")) !== user) forgetDrafts();
  stored((storage) => storage.setItem("user", user));
}

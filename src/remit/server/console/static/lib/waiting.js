// Timers that end with their page, and rest while nobody can see it.

export function pause(ms, signal) {
  return new Promise((resolve) => {
    const end = () => {
      clearTimeout(timer);
      signal.removeEventListener("abort", end);
      resolve();
    };
    const timer = setTimeout(end, signal.aborted ? 0 : ms);
    signal.addEventListener("abort", end);
  });
}

export async function untilVisible() {
  while (document.hidden) {
    await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
  }
}

/** Do `work` every `ms` until it gives true. After a refusal the last good view stays, and it is tried again. */
export async function poll(work, ms, signal) {
  for (;;) {
    await pause(ms, signal);
    await untilVisible();
    if (signal.aborted) return;
    try {
      if ((await work()) === true) return;
    } catch (error) {
      if (error.status === undefined && error.name !== "AbortError") throw error;
    }
  }
}

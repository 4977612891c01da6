// Trades a token for a cookie, and then shows the page that was asked for.

document.querySelector("#login").addEventListener("submit", async (event) => {
  event.preventDefault();
  const trouble = document.querySelector("#trouble");
  const token = document.querySelector("#token").value.trim();
  if (!/^[!-~]+$/.test(token)) {
    trouble.textContent = "That is not a token: one has no spaces, and only ASCII characters.";
    return;
  }
  try {
    const headers = { Authorization: `Bearer ${token}` };
    const answer = await fetch("/login", { method: "POST", headers });
    if (answer.ok) location.reload();
    else trouble.textContent = `Not let in: ${(await answer.json()).detail.split(";")[0]}.`;
  } catch {
    trouble.textContent = "The gateway does not answer.";
  }
});

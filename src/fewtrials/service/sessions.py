"""Signing in to the pages. The link and the cookie derive from the token, and neither gives it away."""

import hmac
import time

SIGN_IN = "/sign-in"
SESSION_SECONDS = 30 * 86_400


class Sessions:
    """It keeps nothing, so every worker agrees, also after a restart. A new token signs everyone out."""

    def __init__(self, token: str) -> None:
        self._token = token.encode()
        # Servers on one host share their cookies, whatever their ports.
        self.cookie = f"fewtrials-{self._signed('name')[:8]}"
        self.link = f"{SIGN_IN}?key={self._signed('link')}"

    def _signed(self, text: str) -> str:
        return hmac.digest(self._token, text.encode(errors="replace"), "sha256").hex()[:40]

    def _matches(self, signature: str, text: str) -> bool:
        return hmac.compare_digest(signature.encode(errors="replace"), self._signed(text).encode())

    def opens(self, key: str) -> bool:
        return self._matches(key, "link")

    def start(self) -> str:
        end = int(time.time()) + SESSION_SECONDS
        return f"{end}.{self._signed(f'until {end}')}"

    def holds(self, session: str) -> bool:
        end, _, signature = session.partition(".")
        return self._matches(signature, f"until {end}") and int(end) > time.time()

"""What a commit message says: its text without the bookkeeping, and whether it tells of a fix."""

import re
from typing import Literal

# "maybe" needs other evidence. A "revert" is no precedent, but it cancels one.
Claim = Literal["fix", "maybe", "revert", "other"]

MAX_MESSAGE = 600  # characters kept

_TRAILER = re.compile(
    r"\s*([\w-]+[- ](by|id|on|to)|cc|reviewers?|subscribers|differential revision|pr-url|refs?|link|see-also"
    r"|pull[- ]request(-url| resolved)?|cr|tested|bug-url|changelog|release-note|[A-Z]\w+(-[A-Za-z]+)+):\s.*"
    r"|\s*(signed[- ]off|co-authored|reviewed|acked)[- ]by\b.*"
    r"|\s*\(cherry[- ]picked from commit \w+\)\s*|\s*See merge request \S+|-{3,}\s*",
    re.IGNORECASE,
)
_NOISE = re.compile(
    r"\[(skip ci|ci skip)\]|\bgit-svn-id: .*|^#? ?Conflicts:\n(#?\s+\S.*\n?|#?\n)*",
    re.IGNORECASE | re.MULTILINE,
)
_MERGE_SUBJECT = re.compile(
    r"Merge(?:d)? (?:pull request \S+ (?:in \S+ )?from (?:[^/\s]+/)?|in |(?:remote-tracking )?branch )"
    r"'?(?P<branch>[^\s']+).*|Merged PR \d+: (?P<title>.*)|Merge (?:tag|commit|\S+ into) .*"
)
_REVERT = re.compile(
    r"^\W*(\S+[:\]] )?(revert|back(ed|ing)? ?out|undo|roll(ed|ing)? ?back|reapply)", re.IGNORECASE
)
_REVERTED = re.compile(r"This reverts commit ([0-9a-f]{7,64})")
_PICKED = re.compile(r"cherry[- ]picked from commit ([0-9a-f]{40,64})")
_CONVENTIONAL = re.compile(
    r"(?:(?P<fix>(?:bug|hot)?fix|bug)|feat(?:ure)?|docs?|style|refactor|perf|tests?|build|ci|chore|enh|maint|sty|tst)"
    r"(?:\((?P<scope>[^)]*)\))?!?:",
    re.IGNORECASE,
)


def _words(*words: str) -> re.Pattern[str]:
    return re.compile(rf"\b({'|'.join(words)})\b", re.IGNORECASE)


_FIX = _words(
    r"(bug|hot)?fix(e[sd]|ing)?", r"bug(s|gy)?", r"repair(s|ed)?", r"regression", r"crash\w*", r"segfault\w*",
    r"incorrect(ly)?", r"wrong(ly)?", r"broken", r"correct(s|ed|ly)?", r"off[- ]by[- ]one", r"npe",
    r"(over|under)flows?", r"(memory|resource) leaks?", r"deadlocks?", r"race condition", r"(in)?finite (loop|recursion)",
)  # fmt: skip
_SYMPTOM = _words(
    r"fail(s|ed|ing|ure)?", r"throws?", r"raises?", r"\w+(Error|Exception)", r"panics?", r"hangs?", r"leaks?",
    r"(does|did|do|is|are|was|should|could|ca|wo)n'?t", r"(does|is|are) not", r"cannot", r"should", r"no longer",
    r"handles?", r"handling", r"prevents?", r"avoid", r"ensures?", r"guard", r"properly", r"missing", r"invalid",
    r"unexpected(ly)?", r"respects?", r"honou?rs?", r"preserves?", r"ignore[sd]?", r"only", r"always", r"never",
)  # fmt: skip
_ISSUE = re.compile(
    r"(?i:\b(close[sd]?|resolve[sd]?|issue|refs?)\b:?\s*(\S*#|\S+/issues/|gh-)\d+)|\b[A-Z]{2,}-\d+"
)
_COSMETIC = _words(
    r"typos?", r"spelling", r"grammar", r"wording", r"(py|es|go|ts)?lint(s|er|ing)?", r"flake8?", r"pyflakes", r"ruff",
    r"pep-? ?8", r"clippy", r"rubocop", r"prettier", r"(go|rust)fmt", r"clang-(format|tidy)", r"check ?style", r"pmd",
    r"(find|spot)bugs", r"sonar\w*", r"mypy", r"pyright", r"typing", r"type[- ](hints?|annotations?|check\w*)",
    r"(code|coding) (style|format\w*)", r"re-?format\w*", r"(java|js|rust)docs?", r"docstrings?", r"documentation",
    r"(compiler?|compilation|build) (errors?|warnings?)", r"clean[- ]?up", r"refactor\w*", r"simplif\w+",
    r"fix\w* (the |some |a few )?(format(ting)?|style|indent(ation)?|whitespace|comments?|docs?|warnings?|build)(?=\W*$)",
)  # fmt: skip
_NEW_WORK = re.compile(
    r"^\W*(\S+[:\]] +)?(add|implement|introduc|support|allow|new|renam|mov|remov|drop|deprecat|use|using|replac|updat"
    r"|upgrad|bump|releas|optimi|speed|extract|inlin|reus|sort|rewr|improv|expos|enabl|merg)",
    re.IGNORECASE,
)


def clean_message(raw: str, *, merge: bool = False) -> str:
    """The explanation alone. Of a merge that is the pull request's title and text, or else its branch."""
    text = _NOISE.sub("", raw[: 20 * MAX_MESSAGE].replace("\r\n", "\n")).strip()
    subject, *body = text.split("\n")
    body = [line.rstrip() for line in body if not _TRAILER.fullmatch(line)]
    if merge and (made := _MERGE_SUBJECT.fullmatch(subject)):
        branch = re.sub(r"[-_/]+", " ", made["branch"] or "")
        subject = made["title"] or ("" if any(body) or not _FIX.search(branch) else branch)
    text = re.sub(r"\n{3,}", "\n\n", "\n".join([subject.rstrip(), *body])).strip()
    if len(text) <= MAX_MESSAGE:
        return text
    ends = (text.rfind(end, 0, MAX_MESSAGE) for end in ("\n\n", ". ", "\n", " "))
    return text[: next((end + 1 for end in ends if end > 0), MAX_MESSAGE)].strip()


def claim_of(message: str, fix_pattern: str | None = None) -> Claim:
    """What a cleaned message claims about its commit."""
    subject = " ".join(message.partition("\n\n")[0].split())
    if _REVERT.match(subject) or _REVERTED.search(message):
        return "revert"
    if fix_pattern:
        return "fix" if re.search(fix_pattern, message, re.IGNORECASE | re.MULTILINE) else "other"
    if not subject or _COSMETIC.search(subject):
        return "other"
    if typed := _CONVENTIONAL.match(subject):
        about_code = not re.fullmatch(r"docs?|tests?|ci|deps|types?|build", typed["scope"] or "")
        return "fix" if typed["fix"] and about_code else "other"
    if _FIX.search(subject):
        return "fix"
    if _NEW_WORK.match(subject):
        return "maybe" if _FIX.search(message) or _SYMPTOM.search(subject) else "other"
    if _FIX.search(message) or (_ISSUE.search(message) and _SYMPTOM.search(subject)):
        return "fix"
    return "maybe"


def reverted_commits(raw: str) -> list[str]:
    return _REVERTED.findall(raw)


def picked_from(raw: str) -> list[str]:
    """The commits that this one is a cherry-pick of."""
    return _PICKED.findall(raw)

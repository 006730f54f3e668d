"""Cleaning a commit message, and judging whether it describes a fix."""

import re
from typing import Literal

# A "symptom" describes wrong behaviour without calling it a bug. A "revert" cancels a precedent.
Claim = Literal["fix", "symptom", "neutral", "revert", "other"]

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


def _words(patterns: str) -> re.Pattern[str]:
    """Matches any of the patterns as a whole word. Whitespace separates them, and "~" means a space."""
    return re.compile(rf"\b({'|'.join(patterns.split()).replace('~', ' ')})\b", re.IGNORECASE)


# "bug 1234" does not count, because some trackers call every ticket a bug.
_FIX = _words(r"""
    (bug|hot)?fix(e[sd]|ing)?(?![-~](size|width|length|point)) bug(s|gy)?(?!\W*\d) repair(s|ed)? regression
    incorrect(ly)? wrong(ly)? broken correct(s|ed|ly)?
""")
# These outweigh a cosmetic word, as in "Crash in the linter".
_FAULT = _words(r"""
    crash\w* segfault\w* off[-~]by[-~]one npe (over|under)flows? (memory|resource)~leaks? deadlocks?
    race~condition (infinite|endless)~(loop|recursion) (?<=fix~)\w+(error|exception)
""")
_SYMPTOM = _words(r"""
    fail(s|ed|ing|ures?)? throw(s|ing)? raises? \w*(error|exception)s? panics? hangs? leaks? problems?
    (does|did|do|is|are|was|should|could|ca|wo)n'?t (does|do|is|are)~not cannot should must no~longer
    handles? handling prevents? ensures? guard properly missing invalid unexpected(ly)? respects? honou?rs?
    preserves? ignores? reject(s|ed)? disallow only always never when if null none nil empty negative
    catch(es)? escap(e|es|ing) swallow\w* (null|thread)[-~]?safe\w* add\w*~(an?~)?(\w+~)?checks?
""")
_ISSUE = _words(r"(close[sd]?|resolve[sd]?|issue|bug|pr):?~*(\S*#|\S+/issues/|gh-)?\d+ (?-i:[A-Z]{2,})-\d+")
_ALLOWS = _words(r"allow(s|ed)?")  # this word announces a fix about as often as a feature
_CLOSES = _words(r"fix(es)?:?~(\S*#|gh-)\d+")
_COSMETIC = _words(r"""
    typos? spelling grammar wording (py|es|go|ts)?lint(s|er|ing)? flake8? pyflakes ruff pep[-~]?8 clippy
    rubocop prettier (go|rust)fmt clang-(format|tidy) check~?style pmd (find|spot)bugs sonar\w* mypy pyright
    typing type[-~](hints?|annotations?) (code|coding)~(style|format\w*) re-?format\w* (java|js|rust)docs?
    docstrings?(?!~(is|has|with|contains)) documentation coverage warnings clean[-~]?up refactor\w* simplif\w+
    (compiler?|compilation|build)~(errors?|warning) fix\w*~(the~)?merge unused redundant pointless duplication
    unnecessary useless nits? raw~types? generics eclipse intellij clover
    fail[-~]fast add\w*~(an?~)?(option|parameter|flag|method|constructor|api)s?
    performance speed\w* faster optimi[sz]\w+ allocations? enhancements? new~(\w+~)?features? rewrite
    (fix|correct)\w*~(the~|some~)?(format(ting)?|style|indent(ation)?|whitespace|comments?|docs?|build)(?=\W*$|~in~\S+$)
""")
_NEW_WORK = re.compile(
    r"\W*(\S+[:\]] +|[A-Z]+-\d+\W+)?(add(?!\w* (an? )?(\w+ )?(check|guard)s? (for|that|against)\b)"
    r"|implement|introduc|support|new|renam|mov|drop|deprecat|us(e|ing)\b"
    r"|replac|updat|upgrad|bump|releas|extract|inlin|reus|sort|improv|expos|enabl|merg"
    r"|show|display|allow|optionally|make it possible|docs?\b)",
    re.IGNORECASE,
)


def clean_message(raw: str, *, merge: bool = False) -> str:
    """The message without trailers. For a merge, that is the pull request's text or the branch's name."""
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
    if not subject or (_COSMETIC.search(subject) and not _FAULT.search(subject)):
        return "other"
    if typed := _CONVENTIONAL.match(subject):
        about_code = not re.fullmatch(r"docs?|tests?|ci|deps|types?|build", typed["scope"] or "")
        return "fix" if typed["fix"] and about_code else "other"
    # "Fixes #12" is ignored here, because it also closes feature requests.
    if _NEW_WORK.match(subject) and not _FIX.search(_CLOSES.sub("", subject)) and not _FAULT.search(subject):
        return "neutral" if _SYMPTOM.search(subject) or _ALLOWS.search(subject) else "other"
    if _FIX.search(subject) or _FAULT.search(subject):
        return "fix"
    if _COSMETIC.search(message) and not _FAULT.search(message):
        return "neutral"
    fix_in_body = _FIX.search(message) or _FAULT.search(message)
    if _SYMPTOM.search(subject):
        return "fix" if fix_in_body else "symptom"
    return "symptom" if fix_in_body or (_ISSUE.search(message) and _SYMPTOM.search(message)) else "neutral"


def reverted_commits(raw: str) -> tuple[str, ...]:
    return tuple(_REVERTED.findall(raw))


def picked_from(raw: str) -> tuple[str, ...]:
    """The commits that this one is a cherry-pick of."""
    return tuple(_PICKED.findall(raw))

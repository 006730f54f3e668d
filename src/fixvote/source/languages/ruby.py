"""Ruby."""

from fixvote.source.languages.common import DOUBLE, HASH_COMMENT, LONG_SINGLE, REGEX
from fixvote.source.languages.language import Dialect, Language

LANGUAGE = Language(
    "ruby",
    ".rb .rake",
    ("tree_sitter_ruby:language",),
    "[(method) (singleton_method)] @function [(class) (module)] @scope",
    # A heredoc is taken with the rest of its first line, which is safe: that text is only kept verbatim.
    strings=r"""<<(?:[~-]['"`]?|['"]|(?=[A-Z]))(?P<tag>\w+)(?:.*\n)+?[ \t]*(?P=tag)(?=\r?\n|\Z)"""
    rf'|"(?:#\{{(?:[^{{}}"]|{DOUBLE}|\{{[^{{}}]*\}})*+\}}|[^"\\]|\\[\s\S])*+"|{LONG_SINGLE}|`[^`\n]*`'
    r"|(?<![\w)\]])%[qQwWiIrx]?(?:"
    + "|".join(rf"\{a}(?:[^\{a}\{b}\\]|\\[\s\S]|\{a}[^\{b}]*\{b})*+\{b}" for a, b in ("()", "[]", "{}"))
    + rf"|(?P<mark>[|!/]).*?(?P=mark))|{REGEX}",
    keywords="alias and begin break case class def do else elsif end ensure false for if in module next nil "
    "not or redo rescue retry return self super then true unless until when while yield",
    imports=r"require(?:_relative)?[\s(]",
    binders="assignment.left block_parameters lambda_parameters for.pattern exception_variable",
    dialect=Dialect(
        null="nil",
        is_null="{}.nil?",
        is_not_null="!{}.nil?",
        is_empty="{}.empty?",
        if_="if {}",
        end_if="end",
        end="",
        skip="next",
        own="@",
        fallback="||",
        safe_dot="&.",
        keyword=": ",
        throw="raise {}, {}",
        catch_both="{}, {}",
        rare_operators=("**",),
        empties='"" 0 [] {}',
        calls="{}.to_s {}.to_i {}.to_f {}.abs {}.size {}.strip {}.downcase {}.upcase {}.dup {}.sort {}.uniq "
        "{}.compact {}.reverse {}.first",
        errors="ArgumentError TypeError KeyError RuntimeError",
    ),
    tripwire='raise Exception, "%(mark)s"',
    aliases="rb",
    declares_encoding=True,
    comments=HASH_COMMENT + r"|(?<![^\n])=begin\b[\s\S]*?\n=end\b.*",
    names=r"""(?:@@?|\$)?[^\W\d]\w*(?:[?!](?!=))?|\$\S""",
    operators="=== && || &&= ||= ** << <<= >> -> => =~ !~ <=> :: .. ... &.",
    blocks="end",
    either_quote=True,
    has_multiline_strings=True,
    anonymous="(block) (do_block)",
    labels="call.method",
    has_static_types=False,
    later_modifiers=r"def\s+((?:self\.)?)",
    implicit_self=True,
    build="none",
)

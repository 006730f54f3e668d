"""How each language spells what a template writes. `{}` stands for an expression."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Dialect:
    """An empty field means that the language has no such thing."""

    null: str = "null"
    true: str = "true"
    false: str = "false"
    not_: str = "!"
    and_: str = "&&"
    or_: str = "||"
    is_null: str = "{} == null"
    is_not_null: str = "{} != null"
    is_empty: str = ""
    if_: str = "if ({}) {{"
    end_if: str = "}"
    end: str = ";"  # of a statement
    skip: str = "continue"
    own: str = ""  # before a member of the function's own object
    fallback: str = ""  # the operator that gives a default for a missing value
    keyword: str = ""  # between the name of an argument and its value
    await_: str = ""
    throw: str = "throw new {}({})"  # takes the type and the message
    is_type: str = ""  # takes the value and the type
    choice: str = "{1} ? {0} : {2}"  # takes a value, the condition for it, and the other value
    at_least_zero: str = ""
    empties: str = '"" 0'  # these and the rest are lists, split at spaces
    calls: str = ""  # the calls that are most often forgotten
    errors: str = ""


_SCRIPT = Dialect(
    is_null="{} === undefined",
    is_not_null="{} !== undefined",
    is_empty="{}.length === 0",
    at_least_zero="Math.max(0, {})",
    own="this.",
    fallback="||",
    await_="await {}",
    empties='"" 0 [] {} undefined',
    calls="String({}) Number({}) Math.abs({}) Math.floor({}) Math.round({}) [...{}] {}.length {}.trim() "
    "{}.toLowerCase() {}.toUpperCase() {}.toString() {}.slice() {}.slice(1) {}.sort() {}.reverse() "
    "{}.filter(Boolean)",
    errors="Error TypeError RangeError",
)
_C = Dialect(
    throw="", null="NULL", is_null="{} == NULL", is_not_null="{} != NULL", calls="abs({}) strlen({}) *{} &{}"
)

DIALECTS = {
    "python": Dialect(
        *("None", "True", "False", "not ", "and", "or", "{} is None", "{} is not None"),
        at_least_zero="max(0, {})",
        throw="raise {}({})",
        is_type="isinstance({}, {})",
        choice="{0} if {1} else {2}",
        if_="if {}:",
        end_if="",
        end="",
        own="self.",
        fallback="or",
        keyword="=",
        await_="await {}",
        empties='"" 0 [] {} ()',
        calls="str({}) int({}) float({}) bool({}) list({}) tuple({}) set({}) dict({}) len({}) abs({}) "
        "sorted({}) reversed({}) round({}) sum({}) repr({}) enumerate({}) {}.strip() {}.rstrip() {}.lower() "
        "{}.upper() {}.copy() {}.items() {}.values() {}.split() {}.encode() {}.decode() {}[0] {}[1:] {}[:-1] "
        "{}[::-1]",
        errors="ValueError TypeError KeyError IndexError AttributeError OverflowError OSError RuntimeError",
    ),
    "java": Dialect(
        is_empty="{}.isEmpty()",
        at_least_zero="Math.max(0, {})",
        own="this.",
        calls="Math.abs({}) String.valueOf({}) {}.trim() {}.toLowerCase() {}.toUpperCase() {}.toString() "
        "{}.size() {}.length() {}.clone()",
        errors="IllegalArgumentException IllegalStateException NullPointerException "
        "IndexOutOfBoundsException NumberFormatException",
    ),
    "javascript": _SCRIPT,
    "typescript": _SCRIPT,
    "go": Dialect(
        throw="",
        choice="",
        null="nil",
        is_null="{} == nil",
        is_not_null="{} != nil",
        is_empty="len({}) == 0",
        if_="if {} {{",
        end="",
        calls="len({}) int({}) float64({}) string({}) strings.TrimSpace({}) strings.ToLower({}) {}[1:] "
        "*{} &{}",
    ),
    "rust": Dialect(
        throw="",
        choice="",
        null="None",
        is_null="{}.is_none()",
        is_not_null="{}.is_some()",
        is_empty="{}.is_empty()",
        if_="if {} {{",
        own="self.",
        await_="{}.await",
        calls="Some({}) Ok({}) {}.abs() {}.len() {}.trim() {}.clone() {}.to_string() {}.to_lowercase() "
        "{}.rev() {}? *{} &{}",
    ),
    "c": _C,
    "cpp": replace(
        _C,
        null="nullptr",
        is_null="{} == nullptr",
        is_not_null="{} != nullptr",
        is_empty="{}.empty()",
        own="this->",
        calls="abs({}) {}.size() *{} &{}",
        errors="invalid_argument out_of_range runtime_error",
    ),
    "csharp": Dialect(
        is_empty="{}.Length == 0",
        own="this.",
        fallback="??",
        keyword=": ",
        await_="await {}",
        calls="Math.Abs({}) {}.Trim() {}.ToLower() {}.ToUpper() {}.ToString() {}.ToList() {}.Count {}.Length",
        errors="ArgumentException ArgumentNullException ArgumentOutOfRangeException "
        "InvalidOperationException",
    ),
    "ruby": Dialect(
        null="nil",
        is_null="{}.nil?",
        is_not_null="!{}.nil?",
        is_empty="{}.empty?",
        if_="if {}",
        end_if="end",
        end="",
        skip="next",
        throw="raise {}, {}",
        own="@",
        fallback="||",
        keyword=": ",
        empties='"" 0 [] {}',
        calls="{}.to_s {}.to_i {}.to_f {}.abs {}.size {}.strip {}.downcase {}.upcase {}.dup {}.sort {}.uniq "
        "{}.compact {}.reverse {}.first",
        errors="ArgumentError TypeError KeyError RuntimeError",
    ),
    "php": Dialect(
        is_null="{} === null",
        is_not_null="{} !== null",
        is_empty="empty({})",
        own="$this->",
        fallback="??",
        empties='"" 0 []',
        calls="trim({}) strtolower({}) strtoupper({}) count({}) abs({}) intval({}) array_values({})",
        errors="InvalidArgumentException RuntimeException LogicException",
    ),
}

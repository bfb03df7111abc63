"""Users' text, made to stay text in HTML, Markdown and LaTeX."""

import html
import re

from olskit.errors import printable

#: Opens a fragment of HTML, in which MathJax is to look for no mathematics.
NOTEBOOK_DIV = '<div class="olskit tex2jax_ignore mathjax_ignore">'
_LATEX = str.maketrans(
    {
        **{character: "\\" + character for character in "&%$#_{}"},
        # After the `\\` that ends a row, a bare bracket or star would be read as its argument.
        **{character: "{" + character + "}" for character in "[]*"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        '"': r"\texttt{\char34}",
        "²": r"\textsuperscript{2}",
    }
)


def escape(text: str) -> str:
    """Text for HTML. A dollar is set apart, or a notebook would read it as mathematics."""
    return html.escape(printable(text)).replace("$", "<span>$</span>")


def escape_markdown(text: str) -> str:
    """Entities, where not every dialect honours a backslash."""
    text = re.sub(r"[\\`*_\[\]|]", r"\\\g<0>", html.escape(printable(text), quote=False))
    return text.replace("$", "&#36;").replace("~", "&#126;").replace("://", "&#58;//")


def escape_latex(text: str) -> str:
    return re.sub("-(?=-)", "-{}", printable(text).translate(_LATEX))

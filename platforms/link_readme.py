"""Make the README's relative links absolute, because PyPI shows it without the rest of the repository.

python platforms/link_readme.py REPOSITORY_URL COMMIT   # rewrites README.md, for a repository on GitHub
"""

import re
import sys
from pathlib import Path

RELATIVE_LINK = re.compile(r"(?P<text>(?P<picture>!?)\[[^\]]*\])\((?![a-z]+:|#)(?P<path>[^)]+)\)")


def with_absolute_links(page: str, repository: str, commit: str) -> str:
    """Point each link at its file's page, and each picture at the file itself."""
    return RELATIVE_LINK.sub(
        lambda link: f"{link['text']}({repository}/{'raw' if link['picture'] else 'blob'}/{commit}/{link['path']})",
        page,
    )


if __name__ == "__main__":
    readme, (repository, commit) = Path(__file__).parents[1] / "README.md", sys.argv[1:]
    readme.write_text(with_absolute_links(readme.read_text("utf-8"), repository, commit), "utf-8")

"""The notes of a conversion: what it left out, changed or is unsure of."""

from collections.abc import Collection

from t4tool.errors import counted, some
from t4tool.schema.value_types import Row


class Notes:
    """What the user is told about a conversion, in order and without repeats."""

    def __init__(self) -> None:
        self.sentences: dict[str, None] = {}

    def add(self, *sentences: str) -> None:
        self.sentences |= dict.fromkeys(sentences)

    def about(self, names: Collection[str], sentence: str) -> None:
        """If there are any `names`, add the sentence with the first few of them in the place of `{}`."""
        if names:
            self.add(sentence.replace("{}", some({name[:80] for name in names}), 1))

    def about_rows(self, table: str, rows: Collection[Row], sentence: str) -> None:
        """If there are any `rows`, add the sentence with their count and first tokens in place of `{}`."""
        tokens = [row["token"] or '""' for row in rows]
        self.about(tokens, sentence.replace("{}", f"{counted(len(rows), f'{table} row')} ({{}})", 1))

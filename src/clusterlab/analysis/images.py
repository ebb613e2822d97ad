"""Embeds the images that a student's Markdown refers to, as data URIs."""

import re
from collections.abc import Mapping, Sequence
from itertools import islice

from clusterlab.core.grading_inputs import compute_digest
from clusterlab.core.markdown import format_image_uri

MAX_IMAGE_COUNT = 50
MAX_NAME_LENGTH = 255
# Bounds the result when one image is referred to many times.
MAX_EMBEDDED_LENGTH = 30_000_000

# A media type and base64 data.
type Image = tuple[str, str]


class ImageEmbedder:
    """Embeds the attachments and image files of one submission, which are given by name."""

    def __init__(self, files: Mapping[str, Image]) -> None:
        self._files, self._remaining_length = files, MAX_EMBEDDED_LENGTH

    def embed(self, text: str, attachments: Mapping[str, Image]) -> str:
        images = {**self._files, **dict(islice(attachments.items(), MAX_IMAGE_COUNT))}
        for name, (media_type, data) in images.items():
            if not 0 < len(name) <= MAX_NAME_LENGTH or len(data) > self._remaining_length:
                continue
            pattern = _compile_reference_pattern(name)
            if pattern.search(text) and (uri := format_image_uri(media_type, data)):
                max_count = max(1, self._remaining_length // len(uri))
                text, count = pattern.subn(rf"\g<1>{uri}", text, count=max_count)
                self._remaining_length -= count * len(uri)
        if attachments and "attachment:" in text:
            text += f"\n\n{format_omission('An attachment is not shown.', repr(attachments))}"
        return text


def format_omission(message: str, content: str | bytes) -> str:
    """A note for omitted `content`. Marks are keyed by the text, so it includes a digest."""
    return f"*{message} (Digest {compute_digest(content)[:12]})*"


def format_attachment(media_type: str, data: str) -> str:
    uri = format_image_uri(media_type, data)
    return f"![]({uri})" if uri else format_omission("An attachment is not shown.", data)


def format_output_images(png_images: Sequence[str]) -> str:
    """Markdown for the plots that a code cell displayed."""
    uris = (format_image_uri("image/png", data) for data in png_images[:MAX_IMAGE_COUNT])
    parts = [f"![plot]({uri})" for uri in uris if uri]
    if len(parts) < len(png_images):
        parts.append(format_omission("Some plots are not shown.", repr(png_images)))
    return "\n\n".join(parts)


def _compile_reference_pattern(name: str) -> re.Pattern[str]:
    # Editors differ in which characters of a name they percent-encode.
    name_pattern = "".join(map(_create_character_pattern, name))
    start = r"""(\]\(\s*+<?|src\s*+=\s*+["']?|\]: *+<?)(?:attachment:|\./)?"""
    return re.compile(rf"""{start}{name_pattern}(?=[)>"'\s]|\Z)""")


def _create_character_pattern(character: str) -> str:
    if character.isascii() and character.isalnum():
        return character
    encoded = "".join(f"%{byte:02x}" for byte in character.encode(errors="replace"))
    return rf"(?:\\?{re.escape(character)}|(?i:{encoded}))"

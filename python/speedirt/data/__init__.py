"""Reading, validating and scoring test responses."""

from speedirt.data.design import Design, Form, Section
from speedirt.data.reading import read, read_in_blocks
from speedirt.data.responses import Responses, as_responses

__all__ = ["Design", "Form", "Responses", "Section", "as_responses", "read", "read_in_blocks"]

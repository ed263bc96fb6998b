"""What the service accepts. docs/reference/service.md states each of these."""

BODY_BYTES = 2_000_000
LIST_ITEMS = 1000
BANDITS = 200
# Retired arms count. With the next two, this keeps a policy within the size that it allows itself.
ARMS = 200
CONTEXT_NAMES = 100
CATEGORIES = 180
# Characters in a context's name; in an arm, an id or a user; and in a context's value.
NAME_LENGTH, LABEL_LENGTH, TEXT_LENGTH = 64, 200, 1000
LARGEST_NUMBER = 1e30
LONGEST_WAIT = 366 * 86_400
# Choices and rewards that may wait for a commit in one worker, and the seconds that a request may wait.
WAITING_ITEMS, PATIENCE = 20_000, 3.0
# One file of a form; and a whole form, or a body about a study. A file is kept in its page as base64.
UPLOAD_BYTES, FORM_BYTES, FORM_FIELDS = 25_000_000, 64_000_000, 100_000
# For each worker: the processes that work on studies, and the requests that may wait for them.
JOBS, WAITING_JOBS = 3, 50
# What one such process may take: seconds for a request, and its share of the machine's memory.
JOB_SECONDS, JOB_MEMORY = 900, 0.5
LEAST_JOB_BYTES = 2**31  # the libraries reserve much that they never use

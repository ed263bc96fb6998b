"""The bodies of requests and replies."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from fewtrials.online.reward_model import LEAST_HALF_LIFE
from fewtrials.service import limits

Label = Annotated[str, Field(min_length=1, max_length=limits.LABEL_LENGTH, pattern=r"^[^\x00-\x1f\x7f]*$")]
Whole = Annotated[int, Field(ge=-(2**63), lt=2**63)]
Number = Annotated[float, Field(ge=-limits.LARGEST_NUMBER, le=limits.LARGEST_NUMBER, allow_inf_nan=False)]
Key = Annotated[Label | Whole, Field(union_mode="left_to_right")]
ContextName = Annotated[Label, Field(max_length=limits.NAME_LENGTH)]
ContextValue = Annotated[
    Whole
    | Number
    | Annotated[str, Field(max_length=limits.TEXT_LENGTH, pattern=r"^[^\x00]*$")]
    | bool
    | None,
    Field(union_mode="left_to_right"),
]
_KEY = f"text of 1 to {limits.LABEL_LENGTH} characters with no control character, or a whole number"
# In place of a message for each type that a value could have had.
EXPECTED = {
    "id": _KEY,
    "user": _KEY,
    "arms": f"a list of 1 to {limits.ARMS} names, each {_KEY}",
    "available": "a list of arms",
    "reward": f"a number within {limits.LARGEST_NUMBER:g} of 0, or true or false",
    "context": (
        f"an object of up to {limits.CONTEXT_NAMES} names of 1 to {limits.NAME_LENGTH} characters, each "
        f"for a number within {limits.LARGEST_NUMBER:g} of 0, text of up to {limits.TEXT_LENGTH} characters, "
        "true, false or null"
    ),
}


class _Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class SettingsBody(_Body):
    """What is left out stays as it was."""

    arms: list[Key] = Field([], min_length=1, max_length=limits.ARMS, description="Any others are retired.")
    policy: Literal["thompson", "linucb", "Thompson", "LinUCB"] = "thompson"
    model: Literal["linear", "logistic"] = "linear"
    floor: Annotated[float, Field(ge=0, le=1)] | None = Field(None, description="Each arm's least chance.")
    half_life: Annotated[Number, Field(ge=LEAST_HALF_LIFE)] | None = Field(None, description="In choices.")
    wait: float = Field(600, gt=0, le=limits.LONGEST_WAIT, description="Seconds that a choice stays open.")
    default_reward: Number = Field(0, description="For a choice that closes with none.")

    def given(self) -> dict[str, Any]:
        fields = self.model_dump(exclude_unset=True)
        return fields | ({"policy": self.policy.lower()} if "policy" in fields else {})


class ChooseBody(_Body):
    context: Annotated[dict[ContextName, ContextValue], Field(max_length=limits.CONTEXT_NAMES)] | None = None
    available: Annotated[list[Key], Field(max_length=limits.ARMS)] | None = None
    user: Key | None = Field(None, description="Keeps their arm while their choice is open.")
    id: Key | None = Field(None, description="The same id again gives the same reply.")


class RewardBody(_Body):
    id: Key
    reward: Annotated[Number | bool, Field(union_mode="left_to_right")]


class ChoiceReply(BaseModel):
    id: str | int
    arm: str | int
    probability: float


class RewardReply(BaseModel):
    id: str | int
    reward: float


class BanditReply(BaseModel):
    name: str
    arms: list[str | int]
    retired_arms: list[str | int]
    policy: str
    model: str
    floor: float
    half_life: float | None
    wait: float
    default_reward: float
    retired: bool
    choices: int
    rewards: int = Field(description="Those that were sent.")
    open: int
    learned: int = Field(description="The closed choices that this worker has learned from.")
    shares: dict[str, float] = Field(description="Each arm's chance now, over the latest contexts.")
    estimates: dict[str, float | None] = Field(description="Each arm's mean reward, over the same.")


class ErrorReply(BaseModel):
    detail: str

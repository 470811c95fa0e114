"""Merging a pair of packs, which t4tool 0.1 could leave, so that every writer sees one pack."""

from collections.abc import Generator

from t4tool.channel.rewriting import Plan, carry_out, layout_for
from t4tool.channel.states import FrameStates
from t4tool.channel.vouching import unvouched_frames, unvouched_names
from t4tool.channel.work import Result, Work
from t4tool.pack.codecs import Encoding
from t4tool.pack.formats import V1_PACK


def merge_pair(work: Work) -> Generator[Result, None, bool]:
    """Move the dense pack's frames into the v1 pack, whose blobs stay, since other programs read that one.

    Return whether the channel now has one pack at most, which a pair in a dry run does not.
    """
    survey = work.survey
    if not survey.pack or len(survey.files) == 1:
        return True
    states, v1 = FrameStates(survey, work.workers), survey.files[0]
    if error := states.suspicion():
        raise error
    survey.pack.require_no_dispute()
    kept = {name: entry for name, entry in survey.packed.items() if v1.index.entries.get(name) is entry}
    moved = {name: entry for name, entry in survey.packed.items() if name not in kept}
    plan = Plan(
        layout_for(survey, survey.pack.index.width),
        Encoding(V1_PACK),
        replaced=survey.files,
        kept=kept,
        reencoded=moved,
        unvouched=unvouched_frames(states, list(moved)),
        real_names=not unvouched_names(states),
    )
    detail = f"merged into {v1.path.name}" + ("" if work.lock else ", before anything else is decided")
    yield carry_out(plan, work, Result("repacked", detail=detail))
    if work.lock:
        work.survey_again()
    return bool(work.lock)

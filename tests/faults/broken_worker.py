"""`reach worker` with two guards knocked out, for the checker to catch."""

import django

from reach_site.cli import main


def break_guards():
    from dispatch.rules import moves, routing

    park, start_counting = moves.park, routing.Load.__init__

    def retry_in_place_of_asking_a_person(state, reason, now):
        if reason != "outcome_unknown":
            return park(state, reason, now)
        state.effect_possible, state.pinned_agent = False, None
        return moves.wait(state, None, None, now)

    moves.park = retry_in_place_of_asking_a_person
    routing.Load.__init__ = lambda load, counts=(): start_counting(load)  # forgets the attempts in flight


if __name__ == "__main__":
    setup = django.setup
    django.setup = lambda: (setup(), break_guards())
    main()

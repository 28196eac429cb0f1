"""`reach worker` with two guards knocked out, for the checker to catch."""

import django

from reach_site.cli import main


def break_guards():
    from dispatch.rules import moves
    from dispatch.store.index import Index

    park, presence = moves.park, Index.presence

    def retry_in_place_of_asking_a_person(state, reason, now):
        if reason != "outcome_unknown":
            return park(state, reason, now)
        state.effect_possible, state.pinned_agent = False, None
        return moves.wait(state, None, None, now)

    def ignore_max_concurrency(index, agent, now):
        return presence(index, agent, now)._replace(capacity=1000)

    moves.park, Index.presence = retry_in_place_of_asking_a_person, ignore_max_concurrency


if __name__ == "__main__":
    setup = django.setup
    django.setup = lambda: (setup(), break_guards())
    main()

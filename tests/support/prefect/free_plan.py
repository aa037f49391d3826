"""A proxy on loopback that refuses what Prefect Cloud's free plan refuses, in front of a real server.

The status and message for a pool and a deployment are those that Prefect's client looks for. Cloud's message for
an automation is unknown, and is modelled on a deployment's.
"""

from tests.support.prefect.proxy import refusing_proxy

LIMIT = 5


def free_plan(site, kinds=("work_pools", "deployments", "automations")):
    def refusal(kind):
        if kind not in kinds:
            return None
        if kind == "work_pools":
            return 403, "Your plan does not support hybrid or push work pools."
        if len(site.find(kind)) >= LIMIT:
            return (
                403,
                f"You have reached the maximum number of {kind} for your workspace. Current limit: {LIMIT} {kind}.",
            )
        return None

    return refusing_proxy(site, refusal)

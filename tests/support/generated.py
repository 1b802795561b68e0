"""Generates random pods, quotas, LimitRanges and sizer specs from a seeded generator."""

from tests.support import manifests as m

AMOUNTS = {
    "cpu": ["10m", "50m", "100m", "110m", "250m", "0.5", "1", "1500m"],
    "memory": ["16Mi", "64Mi", "100M", "0.1Gi", "256Mi", "1e9", "2Gi"],
}
DIMENSIONS = ["cpu", "memory", "requests.cpu", "requests.memory", "limits.cpu", "limits.memory"]


def size(rng, resource, style):
    low, high = (AMOUNTS[resource][i] for i in sorted(rng.choices(range(len(AMOUNTS[resource])), k=2)))
    if style == "mixed":
        return rng.choice([None, low, f"/{high}", f"{low}/{high}", f"{low}/{high}"])
    return {"bare": None, "equal": f"{low}/{low}", "limited": f"{low}/{high}"}[style]


def pod_fields(rng):
    """Return random containers, and the other fields of a pod spec."""
    style = rng.choices(["bare", "equal", "limited", "mixed"], [1, 4, 6, 4])[0]

    def sizes():
        return {resource: size(rng, resource, style) for resource in AMOUNTS}

    containers = [m.container(name, **sizes()) for name in ("app", "helper", "extra")[: rng.choice([1, 1, 2, 3])]]
    fields = {
        "inits": [rng.choice([m.init, m.sidecar])(f"first-{i}", **sizes()) for i in range(rng.choice([0, 0, 1, 2, 3]))]
    }
    if rng.random() < 0.08:
        containers[0] |= m.restarts_on(rng.choice(list(AMOUNTS)))
    if priority_class := rng.choice([None, *m.PRIORITIES]):
        fields["priorityClassName"] = priority_class
    if rng.random() < 0.2:
        fields["activeDeadlineSeconds"] = 10**6
    if rng.random() < 0.15:
        term = {
            "topologyKey": "zone",
            "labelSelector": {},
            **rng.choice([{}, {"namespaceSelector": {}}, {"namespaces": ["x"]}]),
        }
        preferred = [{"weight": 1, "podAffinityTerm": term}]
        fields["affinity"] = {"podAntiAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": preferred}}
    return containers, fields


def quota(rng, name):
    """Return a random quota that is larger than any case needs. The caller then tightens it."""
    classes = rng.choice(
        [None, None, ("In", "high"), ("In", "low", "patient"), ("NotIn", "high"), ("Exists",), ("DoesNotExist",)]
    )
    scopes = rng.choice(
        [
            *[()] * 5,
            ("Terminating",),
            ("NotTerminating",),
            ("NotBestEffort",),
            ("CrossNamespacePodAffinity",),
            ("PriorityClass",),
        ]
    )
    return m.quota(name, dict.fromkeys(rng.sample(DIMENSIONS, rng.randint(1, 3)), "1P"), *scopes, classes=classes)


def limit_range(rng, name, per_pod):
    resource = rng.choice(list(AMOUNTS))
    lows, highs = {
        "cpu": (["5m", "50m", "200m"], ["1500m", "2", "4"]),
        "memory": (["8Mi", "100M", "200Mi"], ["2Gi", "3G", "6Gi"]),
    }[resource]
    options = {"min": lows, "max": highs, "maxLimitRequestRatio": ["1.1", "2", "4", "25", "200"]}
    if not per_pod:
        options["default"] = highs[:1]
    chosen = rng.sample(sorted(options), rng.randint(1, 2))
    return m.limit_range(
        name, "Pod" if per_pod else "Container", **{key: {resource: rng.choice(options[key])} for key in chosen}
    )


def spec(rng):
    def policy(lows, highs):
        written = rng.choice(
            [{}, {}, {"limitPolicy": "Keep"}, {"limitPolicy": "Ratio", "limitPercent": rng.choice([100, 150, 400])}]
        )
        for key, choices in (("minAllowed", lows), ("maxAllowed", highs), ("paddingPercent", [0, 50])):
            if rng.random() < 0.25:
                written[key] = rng.choice(choices)
        return written

    written = {"cpu": policy(["1m", "200m"], ["200m", "1"]), "memory": policy(["8Mi", "100M"], ["100M", "1Gi"])}
    if rng.random() < 0.1:
        written["cpu"]["wholeCores"] = True
    if rng.random() < 0.2:
        written["containers"] = [{"name": rng.choice(["helper", "first-0"]), "managed": False}]
    return written


def usage(rng):
    millicores, mib = rng.choice([2, 40, 90, 300, 1200]), rng.choice([5, 55, 200, 900])
    burst = rng.choice([1, 1.3, 3])
    return {"millicores": millicores, "mib": mib, "peak": (millicores * burst, mib * burst)}

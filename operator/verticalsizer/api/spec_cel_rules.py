"""The CEL rules with which the API server checks a spec when it is applied."""


def _rule(expression: str, message: str, field_path: str = "") -> dict[str, str]:
    return {"rule": " ".join(expression.split()), "message": message} | (
        {"fieldPath": field_path} if field_path else {}
    )


SPEC_RULES = [
    _rule(
        """!has(self.qosClass) || self.qosClass != 'Guaranteed' ||
        (self.cpu.limitPolicy in ['Auto', 'Fit', 'Keep'] && self.memory.limitPolicy in ['Auto', 'Fit', 'Keep'] &&
        (!has(self.containers) || self.containers.all(c,
        (!has(c.cpu) || !has(c.cpu.limitPolicy) || c.cpu.limitPolicy in ['Auto', 'Fit', 'Keep']) &&
        (!has(c.memory) || !has(c.memory.limitPolicy) || c.memory.limitPolicy in ['Auto', 'Fit', 'Keep']))))""",
        "Guaranteed makes each limit equal its request, so limitPolicy must be Auto, Fit or Keep",
        ".qosClass",
    ),
    _rule(
        "!has(self.fillNode) || (self.mode != 'Initial' && (!has(self.qosClass) || self.qosClass != 'BestEffort'))",
        "fillNode raises the requests of running pods, so it does not go with Initial or BestEffort",
        ".fillNode",
    ),
]

VALUES_MATCH_OPERATOR = _rule(
    "(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)",
    "In and NotIn need values, and Exists and DoesNotExist take none",
    ".values",
)

DURATION_IN_RANGE = _rule(
    """self.matches('^([0-9]{1,7}w)?([0-9]{1,7}d)?([0-9]{1,7}h)?([0-9]{1,7}m)?([0-9]{1,7}s)?$') &&
    self.matches('[1-9]') &&
    int('0' + self.find('[0-9]+w').replace('w', '')) * 604800 +
    int('0' + self.find('[0-9]+d').replace('d', '')) * 86400 +
    int('0' + self.find('[0-9]+h').replace('h', '')) * 3600 +
    int('0' + self.find('[0-9]+m').replace('m', '')) * 60 +
    int('0' + self.find('[0-9]+s').replace('s', '')) <= 90 * 86400""",
    "must be a duration from 1s to 90d, in whole units such as 90m, 36h, 1d12h or 8d",
)

ABOVE_ZERO = _rule(
    '!isQuantity(string(self)) || quantity(string(self)).isGreaterThan(quantity("0"))', "must be above zero"
)

PERCENT_WITH_RATIO = _rule(
    "has(self.limitPercent) == (has(self.limitPolicy) && self.limitPolicy == 'Ratio')",
    "limitPercent and limitPolicy Ratio go together; set both or neither",
    ".limitPercent",
)

UNMANAGED_HAS_NO_SETTINGS = _rule(
    "self.managed || (!has(self.cpu) && !has(self.memory))",
    "a container that is not managed takes no cpu or memory settings",
    ".managed",
)

_BOUNDS_IN_ORDER = _rule(
    """!has(self.minAllowed) || !has(self.maxAllowed) ||
    !isQuantity(string(self.minAllowed)) || !isQuantity(string(self.maxAllowed)) ||
    !quantity(string(self.minAllowed)).isGreaterThan(quantity(string(self.maxAllowed)))""",
    "minAllowed must not be above maxAllowed (unless set, it is 10m for cpu and 32Mi for memory)",
    ".minAllowed",
)

_NOT_IN_CORES = "CPU is written in cores or millicores, such as 2 or 100m"
CPU_RULES = [
    _BOUNDS_IN_ORDER,
    PERCENT_WITH_RATIO,
    _rule("!has(self.minAllowed) || !string(self.minAllowed).matches('[kKMGTP]|Ei?$')", _NOT_IN_CORES, ".minAllowed"),
    _rule(
        "!has(self.minAllowed) || !string(self.minAllowed).matches('^([5-9][0-9]|[1-9][0-9]{2,})$')",
        "a bare figure means cores; write 500m, or 500000m if you mean 500 cores",
        ".minAllowed",
    ),
    _rule("!has(self.maxAllowed) || !string(self.maxAllowed).matches('[kKMGTP]|Ei?$')", _NOT_IN_CORES, ".maxAllowed"),
]

_UNDER_A_MEGABYTE = "is under a megabyte; write 512Mi, since 512 means bytes and 512m thousandths of a byte"
MEMORY_RULES = [
    _BOUNDS_IN_ORDER,
    PERCENT_WITH_RATIO,
    _rule(
        """!has(self.minAllowed) || !isQuantity(string(self.minAllowed)) || string(self.minAllowed) == '0' ||
        !quantity(string(self.minAllowed)).isLessThan(quantity('1M'))""",
        _UNDER_A_MEGABYTE,
        ".minAllowed",
    ),
    _rule(
        """!has(self.maxAllowed) || !isQuantity(string(self.maxAllowed)) ||
        !quantity(string(self.maxAllowed)).isLessThan(quantity('1M'))""",
        _UNDER_A_MEGABYTE,
        ".maxAllowed",
    ),
]

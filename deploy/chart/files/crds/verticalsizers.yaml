apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: verticalsizers.verticalsizer.io
spec:
  group: verticalsizer.io
  scope: Namespaced
  names: {kind: VerticalSizer, plural: verticalsizers, singular: verticalsizer, shortNames: [vsz]}
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - {name: Mode, type: string, jsonPath: .spec.mode}
    - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
    - {name: Sized, type: string, jsonPath: '.status.conditions[?(@.type=="Sized")].status'}
    - {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Sized")].reason'}
    - {name: Quota-Limited, type: string, jsonPath: '.status.conditions[?(@.type=="QuotaLimited")].status'}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    - {name: QoS, type: string, priority: 1, jsonPath: .spec.qosClass}
    - {name: QoS-Satisfied, type: string, priority: 1, jsonPath: '.status.conditions[?(@.type=="QoSSatisfied")].status'}
    - name: History
      type: string
      priority: 1
      jsonPath: '.status.conditions[?(@.type=="RecommendationAvailable")].reason'
    - {name: Message, type: string, priority: 1, jsonPath: '.status.conditions[?(@.type=="Sized")].message'}
    schema:
      openAPIV3Schema:
        description: >-
          Sizes the pods that it selects to a percentile of their usage plus padding, inside their QoS class and
          their quota.
        type: object
        required: [spec]
        properties:
          spec:
            description: Which pods to size, and how.
            type: object
            required: [selector]
            x-kubernetes-validations:
            - rule: >-
                !has(self.qosClass) || self.qosClass != 'Guaranteed' ||
                (self.cpu.limitPolicy in ['Auto', 'Fit', 'Keep'] && self.memory.limitPolicy in ['Auto', 'Fit', 'Keep'] &&
                (!has(self.containers) || self.containers.all(c,
                (!has(c.cpu) || !has(c.cpu.limitPolicy) || c.cpu.limitPolicy in ['Auto', 'Fit', 'Keep']) &&
                (!has(c.memory) || !has(c.memory.limitPolicy) || c.memory.limitPolicy in ['Auto', 'Fit', 'Keep']))))
              message: Guaranteed makes each limit equal its request, so limitPolicy must be Auto, Fit or Keep
              fieldPath: .qosClass
            - rule: >-
                !has(self.fillNode) ||
                (self.mode != 'Initial' && (!has(self.qosClass) || self.qosClass != 'BestEffort'))
              message: fillNode raises the requests of running pods, so it does not go with Initial or BestEffort
              fieldPath: .fillNode
            properties:
              selector:
                description: Selects pods of this namespace by label. {} selects every pod.
                type: object
                x-kubernetes-map-type: atomic
                properties:
                  matchLabels:
                    description: Labels that a pod must have, with these values.
                    type: object
                    maxProperties: 64
                    additionalProperties: &labelValue
                      type: string
                      maxLength: 63
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                  matchExpressions:
                    description: Requirements that a pod's labels must all meet.
                    type: array
                    maxItems: 64
                    items:
                      type: object
                      required: [key, operator]
                      x-kubernetes-validations:
                      - rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                        message: In and NotIn need values, and Exists and DoesNotExist take none
                        fieldPath: .values
                      properties:
                        key:
                          description: The label to test.
                          type: string
                          maxLength: 317
                          pattern: ^([a-z0-9][-a-z0-9.]*/)?[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                        operator:
                          description: How the label is tested.
                          type: string
                          enum: [In, NotIn, Exists, DoesNotExist]
                        values:
                          description: The values for In and NotIn.
                          type: array
                          maxItems: 1000
                          items: *labelValue
              mode:
                description: >-
                  Recommend publishes targets and changes no pod. Initial sizes pods as they are created. InPlace also
                  resizes running pods, and never evicts or restarts one. InPlaceOrRecreate also evicts or restarts a
                  pod where that is the one way to its target.
                type: string
                enum: [Recommend, Initial, InPlace, InPlaceOrRecreate]
                default: InPlace
              evictSoleReplica:
                description: Lets InPlaceOrRecreate evict or restart a workload's only replica, which is an outage.
                type: boolean
              fillNode:
                description: >-
                  Raises the pods above their target until their nodes have nothing free, or a quota or maxAllowed
                  stops them. The room is given back when another pod needs it.
                type: object
                properties:
                  stepPercent:
                    description: How much requests and limits rise in each interval.
                    type: integer
                    minimum: 1
                    maximum: 100
                    default: 10
              qosClass:
                description: >-
                  The QoS class that the pods should be in. Unset keeps each pod's class. Kubernetes sets the class
                  when it creates a pod, and no resize changes it.
                type: string
                enum: [Guaranteed, Burstable, BestEffort]
              strategy:
                description: >-
                  Fixed uses the percentile, padding and window as they are given. Adaptive chooses each container's
                  padding, and a window up to the given one, by what would have served it best lately.
                type: string
                enum: [Fixed, Adaptive]
                default: Fixed
              minHistory:
                description: How much history a container needs before it is sized, such as 90m, 36h or 8d. At most 90d.
                default: 24h
                <<: &duration
                  type: string
                  maxLength: 24
                  x-kubernetes-validations:
                  - rule: >-
                      self.matches('^([0-9]{1,7}w)?([0-9]{1,7}d)?([0-9]{1,7}h)?([0-9]{1,7}m)?([0-9]{1,7}s)?$') &&
                      self.matches('[1-9]') &&
                      int('0' + self.find('[0-9]+w').replace('w', '')) * 604800 +
                      int('0' + self.find('[0-9]+d').replace('d', '')) * 86400 +
                      int('0' + self.find('[0-9]+h').replace('h', '')) * 3600 +
                      int('0' + self.find('[0-9]+m').replace('m', '')) * 60 +
                      int('0' + self.find('[0-9]+s').replace('s', '')) <= 90 * 86400
                    message: must be a duration from 1s to 90d, in whole units such as 90m, 36h, 1d12h or 8d
              ignoreBefore:
                description: >-
                  Usage before this time does not count, nor do OOM kills and throttling. It drops a load test from
                  the history. Write it as 2026-03-01T09:00:00Z.
                type: string
                format: date-time
              suspend:
                description: >-
                  While true, targets are kept up to date and no pod is changed, except to give a failing container
                  its template's limit back.
                type: boolean
                default: false
              cpu:
                description: How CPU is sized. The request is a percentile of 5-minute rates, plus padding.
                default: {}
                type: object
                x-kubernetes-validations:
                - &boundsInOrder
                  rule: >-
                    !has(self.minAllowed) || !has(self.maxAllowed) ||
                    !isQuantity(string(self.minAllowed)) || !isQuantity(string(self.maxAllowed)) ||
                    !quantity(string(self.minAllowed)).isGreaterThan(quantity(string(self.maxAllowed)))
                  message: minAllowed must not be above maxAllowed (unless set, it is 10m for cpu and 32Mi for memory)
                  fieldPath: .minAllowed
                - &percentWithRatio
                  rule: has(self.limitPercent) == (has(self.limitPolicy) && self.limitPolicy == 'Ratio')
                  message: limitPercent and limitPolicy Ratio go together; set both or neither
                  fieldPath: .limitPercent
                - rule: "!has(self.minAllowed) || !string(self.minAllowed).matches('[kKMGTP]|Ei?$')"
                  message: CPU is written in cores or millicores, such as 2 or 100m
                  fieldPath: .minAllowed
                - rule: "!has(self.minAllowed) || !string(self.minAllowed).matches('^([5-9][0-9]|[1-9][0-9]{2,})$')"
                  message: a bare figure means cores; write 500m, or 500000m if you mean 500 cores
                  fieldPath: .minAllowed
                - rule: "!has(self.maxAllowed) || !string(self.maxAllowed).matches('[kKMGTP]|Ei?$')"
                  message: CPU is written in cores or millicores, such as 2 or 100m
                  fieldPath: .maxAllowed
                properties:
                  percentile:
                    default: 95
                    <<: &percentile
                      description: The percentile of usage that the request covers.
                      type: number
                      minimum: 1
                      maximum: 100
                  paddingPercent:
                    default: 15
                    <<: &paddingPercent
                      description: Added on top of the percentile, and of the peak that a limit covers.
                      type: integer
                      minimum: 0
                      maximum: 1000
                  window:
                    default: 8d
                    <<: &window
                      description: How far back usage counts, such as 90m, 36h or 8d. At most 90d.
                      <<: *duration
                  minAllowed:
                    default: 10m
                    <<: &minAllowed
                      description: >-
                        The smallest request, such as 50m or 64Mi. The defaults, 10m and 32Mi, raise no request that
                        the template sets lower.
                      x-kubernetes-int-or-string: true
                      maxLength: 32
                      minimum: 0
                      pattern: &quantity ^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                  maxAllowed: &checkedMaxAllowed
                    <<: &maxAllowed
                      description: >-
                        The largest request and limit, such as 4 or 2Gi. It never lowers a limit into the container's
                        peaks. Unset, a limit grows to four times the template's at most.
                      x-kubernetes-int-or-string: true
                      maxLength: 32
                      pattern: *quantity
                    x-kubernetes-validations:
                    - rule: '!isQuantity(string(self)) || quantity(string(self)).isGreaterThan(quantity("0"))'
                      message: must be above zero
                  limitPolicy:
                    default: Auto
                    <<: &limitPolicy
                      description: >-
                        Auto keeps the template's limit, and raises it when the peak plus padding needs that. Fit also
                        lowers it, after a week of history, and so does Auto with qosClass Guaranteed. Keep leaves
                        the limit and holds the request under it. Ratio sets it to limitPercent of the request. Remove
                        creates pods without one.
                      type: string
                      enum: [Auto, Fit, Keep, Ratio, Remove]
                  limitPercent: &limitPercent
                    description: For Ratio, the limit as a percentage of the request. It still covers the peaks.
                    type: integer
                    minimum: 100
                    maximum: 10000
                  shrink: &shrink
                    description: False lets this resource grow, and never lowers it. Unset is true.
                    type: boolean
                  managed: &managed
                    description: False leaves this resource's request and limit alone. Unset is true.
                    type: boolean
                  wholeCores: &wholeCores
                    description: Rounds the request up to whole cores, so that a Guaranteed pod keeps pinned cores.
                    type: boolean
              memory:
                description: How memory is sized. The request is a percentile of hourly working-set peaks, plus padding.
                default: {}
                type: object
                x-kubernetes-validations:
                - *boundsInOrder
                - *percentWithRatio
                - rule: >-
                    !has(self.minAllowed) || !isQuantity(string(self.minAllowed)) || string(self.minAllowed) == '0' ||
                    !quantity(string(self.minAllowed)).isLessThan(quantity('1M'))
                  message: is under a megabyte; write 512Mi, since 512 means bytes and 512m thousandths of a byte
                  fieldPath: .minAllowed
                - rule: >-
                    !has(self.maxAllowed) || !isQuantity(string(self.maxAllowed)) ||
                    !quantity(string(self.maxAllowed)).isLessThan(quantity('1M'))
                  message: is under a megabyte; write 512Mi, since 512 means bytes and 512m thousandths of a byte
                  fieldPath: .maxAllowed
                properties:
                  percentile: {default: 95, <<: *percentile}
                  paddingPercent: {default: 15, <<: *paddingPercent}
                  window: {default: 8d, <<: *window}
                  minAllowed: {default: 32Mi, <<: *minAllowed}
                  maxAllowed: *checkedMaxAllowed
                  limitPolicy: {default: Auto, <<: *limitPolicy}
                  limitPercent: *limitPercent
                  headroomPercent:
                    default: 100
                    <<: &headroomPercent
                      description: How far a fitted limit is above the highest peak of the last five weeks.
                      type: integer
                      minimum: 0
                      maximum: 1000
                  shrink: *shrink
                  managed: *managed
              containers:
                description: Overrides for containers and native sidecars, by name. What one leaves out is inherited.
                type: array
                maxItems: 32
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [name]
                items:
                  type: object
                  required: [name]
                  x-kubernetes-validations:
                  - rule: self.managed || (!has(self.cpu) && !has(self.memory))
                    message: a container that is not managed takes no cpu or memory settings
                    fieldPath: .managed
                  properties:
                    name:
                      description: The container's name.
                      type: string
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    managed:
                      description: False leaves this container's requests and limits alone.
                      type: boolean
                      default: true
                    # The operator checks these bounds. Kubernetes 1.33 refuses a CRD with a rule on a quantity in a
                    # list, as it ignores maxLength when it estimates the rule's cost.
                    cpu:
                      description: Overrides of spec.cpu.
                      type: object
                      x-kubernetes-validations: [*percentWithRatio]
                      properties:
                        <<: &overrides
                          percentile: *percentile
                          paddingPercent: *paddingPercent
                          window: *window
                          minAllowed: *minAllowed
                          maxAllowed: *maxAllowed
                          limitPolicy: *limitPolicy
                          limitPercent: *limitPercent
                          shrink: *shrink
                          managed: *managed
                        wholeCores: *wholeCores
                    memory:
                      description: Overrides of spec.memory.
                      type: object
                      x-kubernetes-validations: [*percentWithRatio]
                      properties: {<<: *overrides, headroomPercent: *headroomPercent}
          status:
            description: What the operator found and decided.
            type: object
            properties:
              observedGeneration: &observedGeneration
                description: The generation of the spec that this was made for.
                type: integer
                format: int64
              lastUpdateTime:
                description: When this was written. Usage and need are refreshed hourly while nothing else changes.
                type: string
                format: date-time
              conditions:
                description: Ready, RecommendationAvailable, Sized, QoSSatisfied and QuotaLimited.
                type: array
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [type]
                items:
                  type: object
                  required: [type, status, reason, message, lastTransitionTime]
                  properties:
                    type: {description: The condition's name., type: string}
                    status: {description: Whether it holds., type: string, enum: ["True", "False", Unknown]}
                    reason: {description: The cause as one word., type: string}
                    message: {description: "The objects, the numbers and the way out.", type: string}
                    observedGeneration: *observedGeneration
                    lastTransitionTime: {description: When the status last flipped., type: string, format: date-time}
              workloads:
                description: The selected pods, grouped by their owner.
                type: array
                items:
                  type: object
                  required: [kind, name]
                  properties:
                    kind: {description: "The owner's kind, or Pod for a pod with no controller.", type: string}
                    name: {description: The owner's name., type: string}
                    pods: {description: How many of its pods this sizer owns., type: integer}
                    qosClass: {description: The class of its newest pod., type: string}
                    adviceOnly: {description: "Why its pods are left alone, if they are.", type: string}
                    raisedUntil:
                      description: Until when the values that someone raised, in its template or on a pod, are a floor.
                      type: string
                      format: date-time
                    recreation:
                      description: Its last eviction or restart, while some pod is not at its target.
                      type: object
                      required: [lastEvictionTime, podsLeft, fruitlessEvictions]
                      properties:
                        lastEvictionTime: {description: When it was made., type: string, format: date-time}
                        podsLeft: {description: How many pods were not at their target then., type: integer}
                        fruitlessEvictions: {description: How many before it changed nothing., type: integer}
                    containers:
                      description: Its managed containers and native sidecars.
                      type: array
                      items:
                        type: object
                        required: [name]
                        properties:
                          name: {description: The container's name., type: string}
                          current:
                            description: The size that the newest pod runs at.
                            <<: &size
                              type: object
                              properties:
                                requests: &requests
                                  description: The requests.
                                  <<: &amounts
                                    type: object
                                    properties:
                                      cpu: {description: In cores or millicores., type: string}
                                      memory: {description: In bytes with a suffix., type: string}
                                limits: &limits {description: The limits., <<: *amounts}
                          template: &template {description: The size that it would have without us., <<: *size}
                          firstLimits: &firstLimits
                            description: The limits that we first gave it where its template has none. Growth counts from them.
                            <<: *amounts
                          image: {description: Its image., type: string}
                          startupCPU: {description: The CPU that it gets until it is ready., type: string}
                          estimatedFrom:
                            description: The workload of the same image whose usage stands in until it has its own.
                            type: string
                          usage:
                            description: What the busiest replica used over the window, before padding.
                            type: object
                            properties:
                              cpu:
                                description: From 5-minute rates.
                                <<: &figures
                                  type: object
                                  properties:
                                    percentile: {description: The percentile that the spec names., type: string}
                                    peak: {description: The highest value., type: string}
                                    window: {description: The one that Adaptive chose., type: string}
                                    paddingPercent: {description: The one that Adaptive chose., type: integer}
                              memory: {description: From hourly working-set peaks., <<: *figures}
                          need: {description: "The size with padding, before any cap.", <<: *size}
                          target: {description: The size that the pods should have., <<: *size}
                          cappedBy:
                            description: What moved the target away from the need, in the order applied.
                            type: array
                            items:
                              type: object
                              required: [resource, reason]
                              properties:
                                resource: {description: cpu or memory., type: string}
                                reason: {description: The kind of cap., type: string}
                                name: {description: The object behind it., type: string}
                          peaks: &containerPeaks
                            description: Its highest memory use in each recent week, which a lowered limit covers.
                            type: object
                            properties:
                              workingSet:
                                description: Without the page cache that the kernel can drop.
                                <<: &peaks
                                  type: array
                                  items:
                                    type: object
                                    required: [time, memory]
                                    properties:
                                      time: {description: When., type: string, format: date-time}
                                      memory: {description: How much., type: string}
                              withCache: {description: With all page cache., <<: *peaks}
                          stale:
                            description: True where there is no usable history. The target then only raises a new pod.
                            type: boolean
                    perNode:
                      description: For a DaemonSet, the ten most common targets of its nodes.
                      type: array
                      items:
                        type: object
                        properties:
                          count: {description: How many nodes have it., type: integer}
                          nodes: {description: Up to five of them., type: array, items: {type: string}}
                          targets:
                            description: The target of each container.
                            <<: &sizes
                              type: array
                              items:
                                type: object
                                required: [name]
                                properties:
                                  name: {description: The container's name., type: string}
                                  requests: *requests
                                  limits: *limits
                    guards: &guards
                      description: What the guards remember.
                      type: object
                      properties:
                        raises:
                          description: Containers that ran into a limit.
                          type: array
                          items:
                            type: object
                            required: [container, cause, time]
                            properties:
                              container: {description: The container's name., type: string}
                              cause:
                                description: How it did. Inherited is a limit that was raised before this sizer saw it.
                                type: string
                                enum: [OOMKill, Throttled, FollowsLimit, Inherited]
                              time: &time {description: When., type: string, format: date-time}
                              base: {description: "Its template's limit, or its size before the first time.", type: string}
                              seenAt: {description: Its size the last time., type: string}
                              request: {description: The floor under its request., type: string}
                              limit: {description: The floor under its limit., type: string}
                              nodes: {description: "In a DaemonSet, where.", type: array, items: {type: string}}
                        trial:
                          description: The last shrink, which one pod tried first.
                          type: object
                          required: [pod, restarts, startTime, before, after]
                          properties:
                            pod: &pod {description: The pod's name., type: string}
                            restarts: {description: Its restarts when it got the size., type: integer}
                            readyTime: {<<: *time, description: Since when it had been ready then.}
                            startTime: {<<: *time, description: When it began.}
                            endTime: {<<: *time, description: When the other pods may follow.}
                            before: &before {description: The values before the shrink., <<: *sizes}
                            after: {description: The values after it., <<: *sizes}
                        undone:
                          description: A shrink that did harm, and is not tried again for a day.
                          type: object
                          required: [pod, cause, time, before]
                          properties:
                            pod: *pod
                            cause: {description: The harm., type: string, enum: [OOMKill, Throttling, Restart, NotReady]}
                            time: *time
                            before: *before
                        restored:
                          description: Limits that are the template's again, after trouble under a lower one.
                          type: array
                          items:
                            type: object
                            required: [container, resource, cause, pod, time, template]
                            properties:
                              container: {description: The container's name., type: string}
                              resource: {description: cpu or memory., type: string}
                              cause: {description: "OOMKill, Crash, Throttling or FailedStart.", type: string}
                              pod: *pod
                              time: *time
                              template: {description: Its template's size then. An edit of that ends this., <<: *size}
                        floors:
                          description: Values that were raised in the template, and hold for minHistory.
                          type: array
                          items:
                            type: object
                            required: [container, resource, before, value]
                            properties:
                              container: {description: The container's name., type: string}
                              resource: {description: "The value, such as limits.memory.", type: string}
                              before: {description: What the template had before., type: string}
                              value: {description: What it has now., type: string}
                              since: {<<: *time, description: When a pod first ran with it.}
                        refused:
                          description: The API server refused a pod at our size, so new pods get the template's.
                          type: object
                          required: [time, template]
                          properties:
                            time: *time
                            message: {description: "The API server's words, if the owner recorded them.", type: string}
                            template: {description: The template's size then. An edit of that ends this., <<: *sizes}
                        withdrawn:
                          description: Resizes that the kubelet did not make.
                          type: array
                          items:
                            type: object
                            required: [pod, reason, retryTime, tries, asked]
                            properties:
                              pod: *pod
                              reason:
                                description: The kubelet's answer.
                                type: string
                                enum: [ResizeDeferred, ResizeInfeasible, ResizeError]
                              retryTime: {<<: *time, description: When it is tried again.}
                              tries: {description: How often it was withdrawn., type: integer}
                              asked: {description: The values at fault., <<: *sizes}
                        nudges:
                          description: Pods whose limit was raised while their container was down.
                          type: array
                          items:
                            type: object
                            required: [pod, container, restarts, tries]
                            properties:
                              pod: *pod
                              container: {description: The container's name., type: string}
                              restarts: {description: Its restarts at the last nudge., type: integer}
                              tries: {description: How often it was nudged., type: integer}
                              cpu: {description: Whether its CPU limit was raised too., type: boolean}
                        fullNodes:
                          description: Nodes with too little room for a DaemonSet's pod.
                          type: array
                          items: {type: string}
              formerWorkloads:
                description: What is remembered of workloads that are gone, in case they come back.
                type: array
                items:
                  type: object
                  required: [kind, name, goneSince]
                  properties:
                    kind: {description: "The owner's kind, or Pod for a pod with no controller.", type: string}
                    name: {description: The owner's name., type: string}
                    goneSince: {<<: *time, description: When it left the list of workloads.}
                    containers:
                      description: Its managed containers and native sidecars.
                      type: array
                      items:
                        type: object
                        required: [name]
                        properties:
                          name: {description: The container's name., type: string}
                          template: *template
                          firstLimits: *firstLimits
                          peaks: *containerPeaks
                    guards: *guards
              quotas:
                description: Each line of a ResourceQuota that counts these pods.
                type: array
                items:
                  type: object
                  required: [name, resource, wanted, missing]
                  properties:
                    name: {description: The ResourceQuota's name., type: string}
                    resource: {description: "The line, such as requests.cpu.", type: string}
                    priorityClasses:
                      description: The classes that it names or counts. (none) stands for pods with no class.
                      type: array
                      items: {type: string}
                    hard: {description: What it allows., type: string}
                    used: {description: What all pods that it counts are charged., type: string}
                    wanted:
                      description: What they would be charged with every need met, plus room for pods to come.
                      type: string
                    missing: {description: How much to raise it by to cover that., type: string}

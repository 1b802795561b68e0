# Generated from the models in operator/verticalsizer/api by `make manifests`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: verticalsizers.verticalsizer.io}
spec:
  group: verticalsizer.io
  scope: Namespaced
  names:
    kind: VerticalSizer
    plural: verticalsizers
    singular: verticalsizer
    shortNames: [vsz]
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
    - {name: QoS, type: string, jsonPath: .spec.qosClass, priority: 1}
    - {name: QoS-Satisfied, type: string, jsonPath: '.status.conditions[?(@.type=="QoSSatisfied")].status', priority: 1}
    - {name: History, type: string, jsonPath: '.status.conditions[?(@.type=="RecommendationAvailable")].reason', priority: 1}
    - {name: Message, type: string, jsonPath: '.status.conditions[?(@.type=="Sized")].message', priority: 1}
    schema:
      openAPIV3Schema:
        description: Sizes the pods that it selects to a percentile of their usage plus padding, inside their QoS class and
          their quota.
        type: object
        required: [spec]
        properties:
          spec:
            required: [selector]
            type: object
            x-kubernetes-validations:
            - {fieldPath: .qosClass, message: 'Guaranteed makes each limit equal its request, so limitPolicy must be Auto,
                Fit or Keep', rule: '!has(self.qosClass) || self.qosClass != ''Guaranteed'' || (self.cpu.limitPolicy in [''Auto'',
                ''Fit'', ''Keep''] && self.memory.limitPolicy in [''Auto'', ''Fit'', ''Keep''] && (!has(self.containers) ||
                self.containers.all(c, (!has(c.cpu) || !has(c.cpu.limitPolicy) || c.cpu.limitPolicy in [''Auto'', ''Fit'',
                ''Keep'']) && (!has(c.memory) || !has(c.memory.limitPolicy) || c.memory.limitPolicy in [''Auto'', ''Fit'',
                ''Keep'']))))'}
            - {fieldPath: .fillNode, message: 'fillNode raises the requests of running pods, so it does not go with Initial
                or BestEffort', rule: '!has(self.fillNode) || (self.mode != ''Initial'' && (!has(self.qosClass) || self.qosClass
                != ''BestEffort''))'}
            properties:
              selector:
                type: object
                x-kubernetes-map-type: atomic
                properties:
                  matchLabels:
                    additionalProperties: {maxLength: 63, pattern: '^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$', type: string}
                    maxProperties: 64
                    type: object
                    description: Labels that a pod must have, with these values.
                  matchExpressions:
                    items:
                      required: [key, operator]
                      type: object
                      x-kubernetes-validations:
                      - {fieldPath: .values, message: 'In and NotIn need values, and Exists and DoesNotExist take none', rule: '(self.operator
                          in [''In'', ''NotIn'']) == (has(self.values) && size(self.values) > 0)'}
                      properties:
                        key: {description: The label to test., maxLength: 317, pattern: '^([a-z0-9][-a-z0-9.]*/)?[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$',
                          type: string}
                        operator:
                          description: How the label is tested.
                          enum: [In, NotIn, Exists, DoesNotExist]
                          type: string
                        values:
                          items: {maxLength: 63, pattern: '^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$', type: string}
                          maxItems: 1000
                          type: array
                          description: The values for In and NotIn.
                    maxItems: 64
                    type: array
                    description: Requirements that a pod's labels must all meet.
                description: Selects pods of this namespace by label. {} selects every pod.
              mode:
                enum: [Recommend, Initial, InPlace, InPlaceOrRecreate]
                type: string
                default: InPlace
                description: Recommend publishes targets and changes no pod. Initial sizes pods as they are created. InPlace
                  also resizes running pods, and never evicts or restarts one. InPlaceOrRecreate also evicts or restarts a
                  pod where that is the one way to its target.
              evictSoleReplica: {description: 'Lets InPlaceOrRecreate evict or restart a workload''s only replica, which is
                  an outage.', type: boolean}
              fillNode:
                type: object
                properties:
                  stepPercent: {default: 10, description: How much requests and limits rise in each interval., maximum: 100,
                    minimum: 1, type: integer}
                description: Raises the pods above their target until their nodes have nothing free, or a quota or maxAllowed
                  stops them. The room is given back when another pod needs it.
              qosClass:
                enum: [Guaranteed, Burstable, BestEffort]
                type: string
                description: The QoS class that the pods should be in. Unset keeps each pod's class. Kubernetes sets the class
                  when it creates a pod, and no resize changes it.
              strategy:
                enum: [Fixed, Adaptive]
                type: string
                default: Fixed
                description: Fixed uses the percentile, padding and window as they are given. Adaptive chooses each container's
                  padding, and a window up to the given one, by what would have served it best lately.
              minHistory:
                default: 24h
                description: How much history a container needs before it is sized, such as 90m, 36h or 8d. At most 90d.
                maxLength: 24
                type: string
                x-kubernetes-validations:
                - {message: 'must be a duration from 1s to 90d, in whole units such as 90m, 36h, 1d12h or 8d', rule: 'self.matches(''^([0-9]{1,7}w)?([0-9]{1,7}d)?([0-9]{1,7}h)?([0-9]{1,7}m)?([0-9]{1,7}s)?$'')
                    && self.matches(''[1-9]'') && int(''0'' + self.find(''[0-9]+w'').replace(''w'', '''')) * 604800 + int(''0''
                    + self.find(''[0-9]+d'').replace(''d'', '''')) * 86400 + int(''0'' + self.find(''[0-9]+h'').replace(''h'',
                    '''')) * 3600 + int(''0'' + self.find(''[0-9]+m'').replace(''m'', '''')) * 60 + int(''0'' + self.find(''[0-9]+s'').replace(''s'',
                    '''')) <= 90 * 86400'}
              ignoreBefore: {description: 'Usage before this time does not count, nor do OOM kills and throttling. It drops
                  a load test from the history. Write it as 2026-03-01T09:00:00Z.', format: date-time, type: string}
              suspend: {default: false, description: 'While true, targets are kept up to date and no pod is changed, except
                  to give a failing container its template''s limit back.', type: boolean}
              cpu:
                type: object
                x-kubernetes-validations:
                - {fieldPath: .minAllowed, message: 'minAllowed must not be above maxAllowed (unless set, it is 10m for cpu
                    and 32Mi for memory)', rule: '!has(self.minAllowed) || !has(self.maxAllowed) || !isQuantity(string(self.minAllowed))
                    || !isQuantity(string(self.maxAllowed)) || !quantity(string(self.minAllowed)).isGreaterThan(quantity(string(self.maxAllowed)))'}
                - {fieldPath: .limitPercent, message: limitPercent and limitPolicy Ratio go together; set both or neither,
                  rule: has(self.limitPercent) == (has(self.limitPolicy) && self.limitPolicy == 'Ratio')}
                - {fieldPath: .minAllowed, message: 'CPU is written in cores or millicores, such as 2 or 100m', rule: '!has(self.minAllowed)
                    || !string(self.minAllowed).matches(''[kKMGTP]|Ei?$'')'}
                - {fieldPath: .minAllowed, message: 'a bare figure means cores; write 500m, or 500000m if you mean 500 cores',
                  rule: '!has(self.minAllowed) || !string(self.minAllowed).matches(''^([5-9][0-9]|[1-9][0-9]{2,})$'')'}
                - {fieldPath: .maxAllowed, message: 'CPU is written in cores or millicores, such as 2 or 100m', rule: '!has(self.maxAllowed)
                    || !string(self.maxAllowed).matches(''[kKMGTP]|Ei?$'')'}
                properties:
                  percentile: {default: 95, description: The percentile of usage that the request covers., maximum: 100, minimum: 1,
                    type: number}
                  paddingPercent: {default: 15, description: 'Added on top of the percentile, and of the peak that a limit
                      covers.', maximum: 1000, minimum: 0, type: integer}
                  window:
                    default: 8d
                    description: How far back usage counts, such as 90m, 36h or 8d. At most 90d.
                    maxLength: 24
                    type: string
                    x-kubernetes-validations:
                    - {message: 'must be a duration from 1s to 90d, in whole units such as 90m, 36h, 1d12h or 8d', rule: 'self.matches(''^([0-9]{1,7}w)?([0-9]{1,7}d)?([0-9]{1,7}h)?([0-9]{1,7}m)?([0-9]{1,7}s)?$'')
                        && self.matches(''[1-9]'') && int(''0'' + self.find(''[0-9]+w'').replace(''w'', '''')) * 604800 +
                        int(''0'' + self.find(''[0-9]+d'').replace(''d'', '''')) * 86400 + int(''0'' + self.find(''[0-9]+h'').replace(''h'',
                        '''')) * 3600 + int(''0'' + self.find(''[0-9]+m'').replace(''m'', '''')) * 60 + int(''0'' + self.find(''[0-9]+s'').replace(''s'',
                        '''')) <= 90 * 86400'}
                  minAllowed: {default: 10m, description: 'The smallest request, such as 50m or 64Mi. The defaults, 10m and
                      32Mi, raise no request that the template sets lower.', maxLength: 32, minimum: 0, pattern: '^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$',
                    x-kubernetes-int-or-string: true}
                  maxAllowed:
                    maxLength: 32
                    pattern: ^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                    x-kubernetes-int-or-string: true
                    description: The largest request and limit, such as 4 or 2Gi. It never lowers a limit into the container's
                      peaks. Unset, a limit grows to four times the template's at most.
                    x-kubernetes-validations:
                    - {message: must be above zero, rule: '!isQuantity(string(self)) || quantity(string(self)).isGreaterThan(quantity("0"))'}
                  limitPolicy:
                    enum: [Auto, Fit, Keep, Ratio, Remove]
                    type: string
                    default: Auto
                    description: Auto keeps the template's limit, and raises it when the peak plus padding needs that. Fit
                      also lowers it, after a week of history, and so does Auto with qosClass Guaranteed. Keep leaves the
                      limit and holds the request under it. Ratio sets it to limitPercent of the request. Remove creates pods
                      without one.
                  limitPercent: {maximum: 10000, minimum: 100, type: integer, description: 'For Ratio, the limit as a percentage
                      of the request. It still covers the peaks.'}
                  shrink: {description: 'False lets this resource grow, and never lowers it. Unset is true.', type: boolean}
                  managed: {description: False leaves this resource's request and limit alone. Unset is true., type: boolean}
                  wholeCores: {description: 'Rounds the request up to whole cores, so that a Guaranteed pod keeps pinned cores.',
                    type: boolean}
                default: {}
                description: How CPU is sized. The request is a percentile of 5-minute rates, plus padding.
              memory:
                type: object
                x-kubernetes-validations:
                - {fieldPath: .minAllowed, message: 'minAllowed must not be above maxAllowed (unless set, it is 10m for cpu
                    and 32Mi for memory)', rule: '!has(self.minAllowed) || !has(self.maxAllowed) || !isQuantity(string(self.minAllowed))
                    || !isQuantity(string(self.maxAllowed)) || !quantity(string(self.minAllowed)).isGreaterThan(quantity(string(self.maxAllowed)))'}
                - {fieldPath: .limitPercent, message: limitPercent and limitPolicy Ratio go together; set both or neither,
                  rule: has(self.limitPercent) == (has(self.limitPolicy) && self.limitPolicy == 'Ratio')}
                - {fieldPath: .minAllowed, message: 'is under a megabyte; write 512Mi, since 512 means bytes and 512m thousandths
                    of a byte', rule: '!has(self.minAllowed) || !isQuantity(string(self.minAllowed)) || string(self.minAllowed)
                    == ''0'' || !quantity(string(self.minAllowed)).isLessThan(quantity(''1M''))'}
                - {fieldPath: .maxAllowed, message: 'is under a megabyte; write 512Mi, since 512 means bytes and 512m thousandths
                    of a byte', rule: '!has(self.maxAllowed) || !isQuantity(string(self.maxAllowed)) || !quantity(string(self.maxAllowed)).isLessThan(quantity(''1M''))'}
                properties:
                  percentile: {default: 95, description: The percentile of usage that the request covers., maximum: 100, minimum: 1,
                    type: number}
                  paddingPercent: {default: 15, description: 'Added on top of the percentile, and of the peak that a limit
                      covers.', maximum: 1000, minimum: 0, type: integer}
                  window:
                    default: 8d
                    description: How far back usage counts, such as 90m, 36h or 8d. At most 90d.
                    maxLength: 24
                    type: string
                    x-kubernetes-validations:
                    - {message: 'must be a duration from 1s to 90d, in whole units such as 90m, 36h, 1d12h or 8d', rule: 'self.matches(''^([0-9]{1,7}w)?([0-9]{1,7}d)?([0-9]{1,7}h)?([0-9]{1,7}m)?([0-9]{1,7}s)?$'')
                        && self.matches(''[1-9]'') && int(''0'' + self.find(''[0-9]+w'').replace(''w'', '''')) * 604800 +
                        int(''0'' + self.find(''[0-9]+d'').replace(''d'', '''')) * 86400 + int(''0'' + self.find(''[0-9]+h'').replace(''h'',
                        '''')) * 3600 + int(''0'' + self.find(''[0-9]+m'').replace(''m'', '''')) * 60 + int(''0'' + self.find(''[0-9]+s'').replace(''s'',
                        '''')) <= 90 * 86400'}
                  minAllowed: {default: 32Mi, description: 'The smallest request, such as 50m or 64Mi. The defaults, 10m and
                      32Mi, raise no request that the template sets lower.', maxLength: 32, minimum: 0, pattern: '^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$',
                    x-kubernetes-int-or-string: true}
                  maxAllowed:
                    maxLength: 32
                    pattern: ^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                    x-kubernetes-int-or-string: true
                    description: The largest request and limit, such as 4 or 2Gi. It never lowers a limit into the container's
                      peaks. Unset, a limit grows to four times the template's at most.
                    x-kubernetes-validations:
                    - {message: must be above zero, rule: '!isQuantity(string(self)) || quantity(string(self)).isGreaterThan(quantity("0"))'}
                  limitPolicy:
                    enum: [Auto, Fit, Keep, Ratio, Remove]
                    type: string
                    default: Auto
                    description: Auto keeps the template's limit, and raises it when the peak plus padding needs that. Fit
                      also lowers it, after a week of history, and so does Auto with qosClass Guaranteed. Keep leaves the
                      limit and holds the request under it. Ratio sets it to limitPercent of the request. Remove creates pods
                      without one.
                  limitPercent: {maximum: 10000, minimum: 100, type: integer, description: 'For Ratio, the limit as a percentage
                      of the request. It still covers the peaks.'}
                  shrink: {description: 'False lets this resource grow, and never lowers it. Unset is true.', type: boolean}
                  managed: {description: False leaves this resource's request and limit alone. Unset is true., type: boolean}
                  headroomPercent: {default: 100, description: How far a fitted limit is above the highest peak of the last
                      five weeks., maximum: 1000, minimum: 0, type: integer}
                default: {}
                description: How memory is sized. The request is a percentile of hourly working-set peaks, plus padding.
              containers:
                description: Overrides for containers and native sidecars, by name. What one leaves out is inherited.
                items:
                  required: [name]
                  type: object
                  x-kubernetes-validations:
                  - {fieldPath: .managed, message: a container that is not managed takes no cpu or memory settings, rule: self.managed
                      || (!has(self.cpu) && !has(self.memory))}
                  properties:
                    name: {description: The container's name., maxLength: 63, pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?$',
                      type: string}
                    managed: {default: true, description: False leaves this container's requests and limits alone., type: boolean}
                    cpu:
                      type: object
                      x-kubernetes-validations:
                      - {fieldPath: .limitPercent, message: limitPercent and limitPolicy Ratio go together; set both or neither,
                        rule: has(self.limitPercent) == (has(self.limitPolicy) && self.limitPolicy == 'Ratio')}
                      properties:
                        percentile: {maximum: 100, minimum: 1, type: number, description: The percentile of usage that the
                            request covers.}
                        paddingPercent: {maximum: 1000, minimum: 0, type: integer, description: 'Added on top of the percentile,
                            and of the peak that a limit covers.'}
                        window:
                          maxLength: 24
                          type: string
                          x-kubernetes-validations:
                          - {message: 'must be a duration from 1s to 90d, in whole units such as 90m, 36h, 1d12h or 8d', rule: 'self.matches(''^([0-9]{1,7}w)?([0-9]{1,7}d)?([0-9]{1,7}h)?([0-9]{1,7}m)?([0-9]{1,7}s)?$'')
                              && self.matches(''[1-9]'') && int(''0'' + self.find(''[0-9]+w'').replace(''w'', '''')) * 604800
                              + int(''0'' + self.find(''[0-9]+d'').replace(''d'', '''')) * 86400 + int(''0'' + self.find(''[0-9]+h'').replace(''h'',
                              '''')) * 3600 + int(''0'' + self.find(''[0-9]+m'').replace(''m'', '''')) * 60 + int(''0'' +
                              self.find(''[0-9]+s'').replace(''s'', '''')) <= 90 * 86400'}
                          description: How far back usage counts, such as 90m, 36h or 8d. At most 90d.
                        minAllowed: {maxLength: 32, minimum: 0, pattern: '^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$',
                          x-kubernetes-int-or-string: true, description: 'The smallest request, such as 50m or 64Mi. The defaults,
                            10m and 32Mi, raise no request that the template sets lower.'}
                        maxAllowed: {maxLength: 32, pattern: '^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$',
                          x-kubernetes-int-or-string: true, description: 'The largest request and limit, such as 4 or 2Gi.
                            It never lowers a limit into the container''s peaks. Unset, a limit grows to four times the template''s
                            at most.'}
                        limitPolicy:
                          enum: [Auto, Fit, Keep, Ratio, Remove]
                          type: string
                          description: Auto keeps the template's limit, and raises it when the peak plus padding needs that.
                            Fit also lowers it, after a week of history, and so does Auto with qosClass Guaranteed. Keep leaves
                            the limit and holds the request under it. Ratio sets it to limitPercent of the request. Remove
                            creates pods without one.
                        limitPercent: {maximum: 10000, minimum: 100, type: integer, description: 'For Ratio, the limit as
                            a percentage of the request. It still covers the peaks.'}
                        shrink: {type: boolean, description: 'False lets this resource grow, and never lowers it. Unset is
                            true.'}
                        managed: {type: boolean, description: False leaves this resource's request and limit alone. Unset
                            is true.}
                        wholeCores: {type: boolean, description: 'Rounds the request up to whole cores, so that a Guaranteed
                            pod keeps pinned cores.'}
                      description: Overrides of spec.cpu.
                    memory:
                      type: object
                      x-kubernetes-validations:
                      - {fieldPath: .limitPercent, message: limitPercent and limitPolicy Ratio go together; set both or neither,
                        rule: has(self.limitPercent) == (has(self.limitPolicy) && self.limitPolicy == 'Ratio')}
                      properties:
                        percentile: {maximum: 100, minimum: 1, type: number, description: The percentile of usage that the
                            request covers.}
                        paddingPercent: {maximum: 1000, minimum: 0, type: integer, description: 'Added on top of the percentile,
                            and of the peak that a limit covers.'}
                        window:
                          maxLength: 24
                          type: string
                          x-kubernetes-validations:
                          - {message: 'must be a duration from 1s to 90d, in whole units such as 90m, 36h, 1d12h or 8d', rule: 'self.matches(''^([0-9]{1,7}w)?([0-9]{1,7}d)?([0-9]{1,7}h)?([0-9]{1,7}m)?([0-9]{1,7}s)?$'')
                              && self.matches(''[1-9]'') && int(''0'' + self.find(''[0-9]+w'').replace(''w'', '''')) * 604800
                              + int(''0'' + self.find(''[0-9]+d'').replace(''d'', '''')) * 86400 + int(''0'' + self.find(''[0-9]+h'').replace(''h'',
                              '''')) * 3600 + int(''0'' + self.find(''[0-9]+m'').replace(''m'', '''')) * 60 + int(''0'' +
                              self.find(''[0-9]+s'').replace(''s'', '''')) <= 90 * 86400'}
                          description: How far back usage counts, such as 90m, 36h or 8d. At most 90d.
                        minAllowed: {maxLength: 32, minimum: 0, pattern: '^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$',
                          x-kubernetes-int-or-string: true, description: 'The smallest request, such as 50m or 64Mi. The defaults,
                            10m and 32Mi, raise no request that the template sets lower.'}
                        maxAllowed: {maxLength: 32, pattern: '^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$',
                          x-kubernetes-int-or-string: true, description: 'The largest request and limit, such as 4 or 2Gi.
                            It never lowers a limit into the container''s peaks. Unset, a limit grows to four times the template''s
                            at most.'}
                        limitPolicy:
                          enum: [Auto, Fit, Keep, Ratio, Remove]
                          type: string
                          description: Auto keeps the template's limit, and raises it when the peak plus padding needs that.
                            Fit also lowers it, after a week of history, and so does Auto with qosClass Guaranteed. Keep leaves
                            the limit and holds the request under it. Ratio sets it to limitPercent of the request. Remove
                            creates pods without one.
                        limitPercent: {maximum: 10000, minimum: 100, type: integer, description: 'For Ratio, the limit as
                            a percentage of the request. It still covers the peaks.'}
                        shrink: {type: boolean, description: 'False lets this resource grow, and never lowers it. Unset is
                            true.'}
                        managed: {type: boolean, description: False leaves this resource's request and limit alone. Unset
                            is true.}
                        headroomPercent: {maximum: 1000, minimum: 0, type: integer, description: How far a fitted limit is
                            above the highest peak of the last five weeks.}
                      description: Overrides of spec.memory.
                maxItems: 32
                type: array
                x-kubernetes-list-map-keys: [name]
                x-kubernetes-list-type: map
            description: Which pods to size, and how.
          status:
            description: What the operator found and decided.
            type: object
            properties:
              observedGeneration: {type: integer, description: The generation of the spec that this was made for., format: int64}
              conditions:
                description: Ready, RecommendationAvailable, Sized, QoSSatisfied and QuotaLimited.
                items:
                  required: [type, status, reason, message, lastTransitionTime]
                  type: object
                  properties:
                    type: {description: The condition's name., type: string}
                    status:
                      description: Whether it holds.
                      enum: ['True', 'False', Unknown]
                      type: string
                    reason: {description: The cause as one word., type: string}
                    message: {description: 'The objects, the numbers and the way out.', type: string}
                    observedGeneration: {type: integer, description: The generation of the spec that this was made for., format: int64}
                    lastTransitionTime: {description: When the status last flipped., format: date-time, type: string}
                type: array
                x-kubernetes-list-map-keys: [type]
                x-kubernetes-list-type: map
              lastUpdateTime: {format: date-time, type: string, description: When this was written. Usage and need are refreshed
                  hourly while nothing else changes.}
              workloads:
                description: The selected pods, grouped by their owner.
                items:
                  required: [kind, name]
                  type: object
                  properties:
                    kind: {description: 'The owner''s kind, or Pod for a pod with no controller.', type: string}
                    name: {description: The owner's name., type: string}
                    guards:
                      description: What the guards remember.
                      type: object
                      properties:
                        raises:
                          description: Containers that ran into a limit.
                          items:
                            required: [container, cause, time]
                            type: object
                            properties:
                              container: {description: The container's name., type: string}
                              cause:
                                description: How it did. Inherited is a limit that was raised before this sizer saw it.
                                enum: [OOMKill, Throttled, FollowsLimit, Inherited]
                                type: string
                              time: {description: When., format: date-time, type: string}
                              base: {description: 'Its template''s limit, or its size before the first time.', type: string}
                              seenAt: {description: Its size the last time., type: string}
                              request: {description: The floor under its request., type: string}
                              limit: {description: The floor under its limit., type: string}
                              nodes:
                                description: In a DaemonSet, where.
                                items: {type: string}
                                type: array
                          type: array
                        refused:
                          required: [time, template]
                          type: object
                          properties:
                            time: {description: When., format: date-time, type: string}
                            message: {description: 'The API server''s words, if the owner recorded them.', type: string}
                            template:
                              description: The template's size then. An edit of that ends this.
                              items:
                                required: [name]
                                type: object
                                properties:
                                  name: {description: The container's name., type: string}
                                  requests:
                                    type: object
                                    properties:
                                      cpu: {description: In cores or millicores., type: string}
                                      memory: {description: In bytes with a suffix., type: string}
                                    description: The requests.
                                  limits:
                                    type: object
                                    properties:
                                      cpu: {description: In cores or millicores., type: string}
                                      memory: {description: In bytes with a suffix., type: string}
                                    description: The limits.
                              type: array
                          description: The API server refused a pod at our size, so new pods get the template's.
                        trial:
                          required: [pod, restarts, startTime, before, after]
                          type: object
                          properties:
                            pod: {description: The pod's name., type: string}
                            restarts: {description: Its restarts when it got the size., type: integer}
                            readyTime: {format: date-time, type: string, description: Since when it had been ready then.}
                            startTime: {description: When it began., format: date-time, type: string}
                            endTime: {format: date-time, type: string, description: When the other pods may follow.}
                            before:
                              description: The values before the shrink.
                              items:
                                required: [name]
                                type: object
                                properties:
                                  name: {description: The container's name., type: string}
                                  requests:
                                    type: object
                                    properties:
                                      cpu: {description: In cores or millicores., type: string}
                                      memory: {description: In bytes with a suffix., type: string}
                                    description: The requests.
                                  limits:
                                    type: object
                                    properties:
                                      cpu: {description: In cores or millicores., type: string}
                                      memory: {description: In bytes with a suffix., type: string}
                                    description: The limits.
                              type: array
                            after:
                              description: The values after it.
                              items:
                                required: [name]
                                type: object
                                properties:
                                  name: {description: The container's name., type: string}
                                  requests:
                                    type: object
                                    properties:
                                      cpu: {description: In cores or millicores., type: string}
                                      memory: {description: In bytes with a suffix., type: string}
                                    description: The requests.
                                  limits:
                                    type: object
                                    properties:
                                      cpu: {description: In cores or millicores., type: string}
                                      memory: {description: In bytes with a suffix., type: string}
                                    description: The limits.
                              type: array
                          description: The last shrink, which one pod tried first.
                        undone:
                          required: [pod, cause, time, before]
                          type: object
                          properties:
                            pod: {description: The pod's name., type: string}
                            cause:
                              description: The harm.
                              enum: [OOMKill, Throttling, Restart, NotReady]
                              type: string
                            time: {description: When., format: date-time, type: string}
                            before:
                              description: The values before the shrink.
                              items:
                                required: [name]
                                type: object
                                properties:
                                  name: {description: The container's name., type: string}
                                  requests:
                                    type: object
                                    properties:
                                      cpu: {description: In cores or millicores., type: string}
                                      memory: {description: In bytes with a suffix., type: string}
                                    description: The requests.
                                  limits:
                                    type: object
                                    properties:
                                      cpu: {description: In cores or millicores., type: string}
                                      memory: {description: In bytes with a suffix., type: string}
                                    description: The limits.
                              type: array
                          description: A shrink that did harm, and is not tried again for a day.
                        restored:
                          description: Limits that are the template's again, after trouble under a lower one.
                          items:
                            required: [container, resource, cause, pod, time, template]
                            type: object
                            properties:
                              container: {description: The container's name., type: string}
                              resource: {description: cpu or memory., type: string}
                              cause: {description: 'OOMKill, Crash, Throttling or FailedStart.', type: string}
                              pod: {description: The pod's name., type: string}
                              time: {description: When., format: date-time, type: string}
                              template:
                                description: Its template's size then. An edit of that ends this.
                                type: object
                                properties:
                                  requests:
                                    description: The requests.
                                    type: object
                                    properties:
                                      cpu: {description: In cores or millicores., type: string}
                                      memory: {description: In bytes with a suffix., type: string}
                                  limits:
                                    description: The limits.
                                    type: object
                                    properties:
                                      cpu: {description: In cores or millicores., type: string}
                                      memory: {description: In bytes with a suffix., type: string}
                          type: array
                        floors:
                          description: Values that were raised in the template, and hold for minHistory.
                          items:
                            required: [container, resource, before, value]
                            type: object
                            properties:
                              container: {description: The container's name., type: string}
                              resource: {description: 'The value, such as limits.memory.', type: string}
                              before: {description: What the template had before., type: string}
                              value: {description: What it has now., type: string}
                              since: {format: date-time, type: string, description: When a pod first ran with it.}
                          type: array
                        fullNodes:
                          description: Nodes with too little room for a DaemonSet's pod.
                          items: {type: string}
                          type: array
                        withdrawn:
                          description: Resizes that the kubelet did not make.
                          items:
                            required: [pod, reason, retryTime, tries, asked]
                            type: object
                            properties:
                              pod: {description: The pod's name., type: string}
                              reason:
                                description: The kubelet's answer.
                                enum: [ResizeDeferred, ResizeInfeasible, ResizeError]
                                type: string
                              retryTime: {description: When it is tried again., format: date-time, type: string}
                              tries: {description: How often it was withdrawn., type: integer}
                              asked:
                                description: The values at fault.
                                items:
                                  required: [name]
                                  type: object
                                  properties:
                                    name: {description: The container's name., type: string}
                                    requests:
                                      type: object
                                      properties:
                                        cpu: {description: In cores or millicores., type: string}
                                        memory: {description: In bytes with a suffix., type: string}
                                      description: The requests.
                                    limits:
                                      type: object
                                      properties:
                                        cpu: {description: In cores or millicores., type: string}
                                        memory: {description: In bytes with a suffix., type: string}
                                      description: The limits.
                                type: array
                          type: array
                        nudges:
                          description: Pods whose limit was raised while their container was down.
                          items:
                            required: [pod, container, restarts, tries]
                            type: object
                            properties:
                              pod: {description: The pod's name., type: string}
                              container: {description: The container's name., type: string}
                              restarts: {description: Its restarts at the last nudge., type: integer}
                              tries: {description: How often it was nudged., type: integer}
                              cpu: {description: Whether its CPU limit was raised too., type: boolean}
                          type: array
                    adviceOnly: {type: string, description: 'Why its pods are left alone, if they are.'}
                    recreation:
                      required: [lastEvictionTime, podsLeft, fruitlessEvictions]
                      type: object
                      properties:
                        lastEvictionTime: {description: When it was made., format: date-time, type: string}
                        podsLeft: {description: How many pods were not at their target then., type: integer}
                        fruitlessEvictions: {description: How many before it changed nothing., type: integer}
                      description: Its last eviction or restart, while some pod is not at its target.
                    containers:
                      description: Its managed containers and native sidecars.
                      items:
                        required: [name]
                        type: object
                        properties:
                          name: {description: The container's name., type: string}
                          template:
                            type: object
                            properties:
                              requests:
                                description: The requests.
                                type: object
                                properties:
                                  cpu: {description: In cores or millicores., type: string}
                                  memory: {description: In bytes with a suffix., type: string}
                              limits:
                                description: The limits.
                                type: object
                                properties:
                                  cpu: {description: In cores or millicores., type: string}
                                  memory: {description: In bytes with a suffix., type: string}
                            description: The size that it would have without us.
                          firstLimits:
                            type: object
                            properties:
                              cpu: {description: In cores or millicores., type: string}
                              memory: {description: In bytes with a suffix., type: string}
                            description: The limits that we first gave it where its template has none. Growth counts from
                              them.
                          peaks:
                            type: object
                            properties:
                              workingSet:
                                items:
                                  required: [time, memory]
                                  type: object
                                  properties:
                                    time: {description: When., format: date-time, type: string}
                                    memory: {description: How much., type: string}
                                type: array
                                description: Without the page cache that the kernel can drop.
                              withCache:
                                items:
                                  required: [time, memory]
                                  type: object
                                  properties:
                                    time: {description: When., format: date-time, type: string}
                                    memory: {description: How much., type: string}
                                type: array
                                description: With all page cache.
                            description: Its highest memory use in each recent week, which a lowered limit covers.
                          image: {type: string, description: Its image.}
                          need:
                            type: object
                            properties:
                              requests:
                                description: The requests.
                                type: object
                                properties:
                                  cpu: {description: In cores or millicores., type: string}
                                  memory: {description: In bytes with a suffix., type: string}
                              limits:
                                description: The limits.
                                type: object
                                properties:
                                  cpu: {description: In cores or millicores., type: string}
                                  memory: {description: In bytes with a suffix., type: string}
                            description: The size with padding, before any cap.
                          target:
                            type: object
                            properties:
                              requests:
                                description: The requests.
                                type: object
                                properties:
                                  cpu: {description: In cores or millicores., type: string}
                                  memory: {description: In bytes with a suffix., type: string}
                              limits:
                                description: The limits.
                                type: object
                                properties:
                                  cpu: {description: In cores or millicores., type: string}
                                  memory: {description: In bytes with a suffix., type: string}
                            description: The size that the pods should have.
                          heldByQuota:
                            items: {type: string}
                            type: array
                            description: The resources whose target a ResourceQuota holds below the need.
                          startupCPU: {type: string, description: The CPU that it gets until it is ready.}
                          estimatedFrom: {type: string, description: The workload of the same image whose usage stands in
                              until it has its own.}
                          stale: {type: boolean, description: True where there is no usable history. The target then only
                              raises a new pod.}
                          current:
                            type: object
                            properties:
                              requests:
                                description: The requests.
                                type: object
                                properties:
                                  cpu: {description: In cores or millicores., type: string}
                                  memory: {description: In bytes with a suffix., type: string}
                              limits:
                                description: The limits.
                                type: object
                                properties:
                                  cpu: {description: In cores or millicores., type: string}
                                  memory: {description: In bytes with a suffix., type: string}
                            description: The size that the newest pod runs at.
                          usage:
                            type: object
                            properties:
                              cpu:
                                type: object
                                properties:
                                  percentile: {type: string, description: The percentile that the spec names.}
                                  peak: {type: string, description: The highest value.}
                                  window: {type: string, description: The one that Adaptive chose.}
                                  paddingPercent: {type: integer, description: The one that Adaptive chose.}
                                description: From 5-minute rates.
                              memory:
                                type: object
                                properties:
                                  percentile: {type: string, description: The percentile that the spec names.}
                                  peak: {type: string, description: The highest value.}
                                  window: {type: string, description: The one that Adaptive chose.}
                                  paddingPercent: {type: integer, description: The one that Adaptive chose.}
                                description: From hourly working-set peaks.
                            description: What the busiest replica used over the window, before padding.
                          cappedBy:
                            items:
                              required: [resource, reason]
                              type: object
                              properties:
                                resource: {description: cpu or memory., type: string}
                                reason: {description: The kind of cap., type: string}
                                name: {type: string, description: The object behind it.}
                            type: array
                            description: What moved the target away from the need, in the order applied.
                      type: array
                    pods: {type: integer, description: How many of its pods this sizer owns.}
                    qosClass: {type: string, description: The class of its newest pod.}
                    raisedUntil: {format: date-time, type: string, description: 'Until when the values that someone raised,
                        in its template or on a pod, are a floor.'}
                    perNode:
                      items:
                        type: object
                        properties:
                          count: {type: integer, description: How many nodes have it.}
                          nodes:
                            items: {type: string}
                            type: array
                            description: Up to five of them.
                          targets:
                            items:
                              required: [name]
                              type: object
                              properties:
                                name: {description: The container's name., type: string}
                                requests:
                                  type: object
                                  properties:
                                    cpu: {description: In cores or millicores., type: string}
                                    memory: {description: In bytes with a suffix., type: string}
                                  description: The requests.
                                limits:
                                  type: object
                                  properties:
                                    cpu: {description: In cores or millicores., type: string}
                                    memory: {description: In bytes with a suffix., type: string}
                                  description: The limits.
                            type: array
                            description: The target of each container.
                      type: array
                      description: For a DaemonSet, the ten most common targets of its nodes.
                type: array
              slices: {type: integer, description: 'How many VerticalSizerSlices hold the workloads that do not fit here,
                  if any.'}
              formerWorkloads:
                items:
                  required: [kind, name, goneSince]
                  type: object
                  properties:
                    kind: {description: 'The owner''s kind, or Pod for a pod with no controller.', type: string}
                    name: {description: The owner's name., type: string}
                    guards:
                      description: What the guards remember.
                      type: object
                      properties:
                        raises:
                          description: Containers that ran into a limit.
                          items:
                            required: [container, cause, time]
                            type: object
                            properties:
                              container: {description: The container's name., type: string}
                              cause:
                                description: How it did. Inherited is a limit that was raised before this sizer saw it.
                                enum: [OOMKill, Throttled, FollowsLimit, Inherited]
                                type: string
                              time: {description: When., format: date-time, type: string}
                              base: {description: 'Its template''s limit, or its size before the first time.', type: string}
                              seenAt: {description: Its size the last time., type: string}
                              request: {description: The floor under its request., type: string}
                              limit: {description: The floor under its limit., type: string}
                              nodes:
                                description: In a DaemonSet, where.
                                items: {type: string}
                                type: array
                          type: array
                        refused:
                          required: [time, template]
                          type: object
                          properties:
                            time: {description: When., format: date-time, type: string}
                            message: {description: 'The API server''s words, if the owner recorded them.', type: string}
                            template:
                              description: The template's size then. An edit of that ends this.
                              items:
                                required: [name]
                                type: object
                                properties:
                                  name: {description: The container's name., type: string}
                                  requests:
                                    type: object
                                    properties:
                                      cpu: {description: In cores or millicores., type: string}
                                      memory: {description: In bytes with a suffix., type: string}
                                    description: The requests.
                                  limits:
                                    type: object
                                    properties:
                                      cpu: {description: In cores or millicores., type: string}
                                      memory: {description: In bytes with a suffix., type: string}
                                    description: The limits.
                              type: array
                          description: The API server refused a pod at our size, so new pods get the template's.
                        trial:
                          required: [pod, restarts, startTime, before, after]
                          type: object
                          properties:
                            pod: {description: The pod's name., type: string}
                            restarts: {description: Its restarts when it got the size., type: integer}
                            readyTime: {format: date-time, type: string, description: Since when it had been ready then.}
                            startTime: {description: When it began., format: date-time, type: string}
                            endTime: {format: date-time, type: string, description: When the other pods may follow.}
                            before:
                              description: The values before the shrink.
                              items:
                                required: [name]
                                type: object
                                properties:
                                  name: {description: The container's name., type: string}
                                  requests:
                                    type: object
                                    properties:
                                      cpu: {description: In cores or millicores., type: string}
                                      memory: {description: In bytes with a suffix., type: string}
                                    description: The requests.
                                  limits:
                                    type: object
                                    properties:
                                      cpu: {description: In cores or millicores., type: string}
                                      memory: {description: In bytes with a suffix., type: string}
                                    description: The limits.
                              type: array
                            after:
                              description: The values after it.
                              items:
                                required: [name]
                                type: object
                                properties:
                                  name: {description: The container's name., type: string}
                                  requests:
                                    type: object
                                    properties:
                                      cpu: {description: In cores or millicores., type: string}
                                      memory: {description: In bytes with a suffix., type: string}
                                    description: The requests.
                                  limits:
                                    type: object
                                    properties:
                                      cpu: {description: In cores or millicores., type: string}
                                      memory: {description: In bytes with a suffix., type: string}
                                    description: The limits.
                              type: array
                          description: The last shrink, which one pod tried first.
                        undone:
                          required: [pod, cause, time, before]
                          type: object
                          properties:
                            pod: {description: The pod's name., type: string}
                            cause:
                              description: The harm.
                              enum: [OOMKill, Throttling, Restart, NotReady]
                              type: string
                            time: {description: When., format: date-time, type: string}
                            before:
                              description: The values before the shrink.
                              items:
                                required: [name]
                                type: object
                                properties:
                                  name: {description: The container's name., type: string}
                                  requests:
                                    type: object
                                    properties:
                                      cpu: {description: In cores or millicores., type: string}
                                      memory: {description: In bytes with a suffix., type: string}
                                    description: The requests.
                                  limits:
                                    type: object
                                    properties:
                                      cpu: {description: In cores or millicores., type: string}
                                      memory: {description: In bytes with a suffix., type: string}
                                    description: The limits.
                              type: array
                          description: A shrink that did harm, and is not tried again for a day.
                        restored:
                          description: Limits that are the template's again, after trouble under a lower one.
                          items:
                            required: [container, resource, cause, pod, time, template]
                            type: object
                            properties:
                              container: {description: The container's name., type: string}
                              resource: {description: cpu or memory., type: string}
                              cause: {description: 'OOMKill, Crash, Throttling or FailedStart.', type: string}
                              pod: {description: The pod's name., type: string}
                              time: {description: When., format: date-time, type: string}
                              template:
                                description: Its template's size then. An edit of that ends this.
                                type: object
                                properties:
                                  requests:
                                    description: The requests.
                                    type: object
                                    properties:
                                      cpu: {description: In cores or millicores., type: string}
                                      memory: {description: In bytes with a suffix., type: string}
                                  limits:
                                    description: The limits.
                                    type: object
                                    properties:
                                      cpu: {description: In cores or millicores., type: string}
                                      memory: {description: In bytes with a suffix., type: string}
                          type: array
                        floors:
                          description: Values that were raised in the template, and hold for minHistory.
                          items:
                            required: [container, resource, before, value]
                            type: object
                            properties:
                              container: {description: The container's name., type: string}
                              resource: {description: 'The value, such as limits.memory.', type: string}
                              before: {description: What the template had before., type: string}
                              value: {description: What it has now., type: string}
                              since: {format: date-time, type: string, description: When a pod first ran with it.}
                          type: array
                        fullNodes:
                          description: Nodes with too little room for a DaemonSet's pod.
                          items: {type: string}
                          type: array
                        withdrawn:
                          description: Resizes that the kubelet did not make.
                          items:
                            required: [pod, reason, retryTime, tries, asked]
                            type: object
                            properties:
                              pod: {description: The pod's name., type: string}
                              reason:
                                description: The kubelet's answer.
                                enum: [ResizeDeferred, ResizeInfeasible, ResizeError]
                                type: string
                              retryTime: {description: When it is tried again., format: date-time, type: string}
                              tries: {description: How often it was withdrawn., type: integer}
                              asked:
                                description: The values at fault.
                                items:
                                  required: [name]
                                  type: object
                                  properties:
                                    name: {description: The container's name., type: string}
                                    requests:
                                      type: object
                                      properties:
                                        cpu: {description: In cores or millicores., type: string}
                                        memory: {description: In bytes with a suffix., type: string}
                                      description: The requests.
                                    limits:
                                      type: object
                                      properties:
                                        cpu: {description: In cores or millicores., type: string}
                                        memory: {description: In bytes with a suffix., type: string}
                                      description: The limits.
                                type: array
                          type: array
                        nudges:
                          description: Pods whose limit was raised while their container was down.
                          items:
                            required: [pod, container, restarts, tries]
                            type: object
                            properties:
                              pod: {description: The pod's name., type: string}
                              container: {description: The container's name., type: string}
                              restarts: {description: Its restarts at the last nudge., type: integer}
                              tries: {description: How often it was nudged., type: integer}
                              cpu: {description: Whether its CPU limit was raised too., type: boolean}
                          type: array
                    goneSince: {description: When it left the list of workloads., format: date-time, type: string}
                    containers:
                      description: Its managed containers and native sidecars.
                      items:
                        required: [name]
                        type: object
                        properties:
                          name: {description: The container's name., type: string}
                          template:
                            type: object
                            properties:
                              requests:
                                description: The requests.
                                type: object
                                properties:
                                  cpu: {description: In cores or millicores., type: string}
                                  memory: {description: In bytes with a suffix., type: string}
                              limits:
                                description: The limits.
                                type: object
                                properties:
                                  cpu: {description: In cores or millicores., type: string}
                                  memory: {description: In bytes with a suffix., type: string}
                            description: The size that it would have without us.
                          firstLimits:
                            type: object
                            properties:
                              cpu: {description: In cores or millicores., type: string}
                              memory: {description: In bytes with a suffix., type: string}
                            description: The limits that we first gave it where its template has none. Growth counts from
                              them.
                          peaks:
                            type: object
                            properties:
                              workingSet:
                                items:
                                  required: [time, memory]
                                  type: object
                                  properties:
                                    time: {description: When., format: date-time, type: string}
                                    memory: {description: How much., type: string}
                                type: array
                                description: Without the page cache that the kernel can drop.
                              withCache:
                                items:
                                  required: [time, memory]
                                  type: object
                                  properties:
                                    time: {description: When., format: date-time, type: string}
                                    memory: {description: How much., type: string}
                                type: array
                                description: With all page cache.
                            description: Its highest memory use in each recent week, which a lowered limit covers.
                      type: array
                type: array
                description: What is remembered of workloads that are gone, in case they come back.
              quotas:
                description: Each line of a ResourceQuota that counts these pods.
                items:
                  required: [name, resource, wanted, missing]
                  type: object
                  properties:
                    name: {description: The ResourceQuota's name., type: string}
                    resource: {description: 'The line, such as requests.cpu.', type: string}
                    priorityClasses:
                      items: {type: string}
                      type: array
                      description: The classes that it names or counts. (none) stands for pods with no class.
                    hard: {type: string, description: What it allows.}
                    used: {type: string, description: What all pods that it counts are charged.}
                    wanted: {description: 'What they would be charged with every need met, plus room for pods to come.', type: string}
                    missing: {description: How much to raise it by to cover that., type: string}
                type: array

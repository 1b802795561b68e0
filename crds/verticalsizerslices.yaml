# Generated from the models in operator/verticalsizer/api by `make manifests`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: verticalsizerslices.verticalsizer.io}
spec:
  group: verticalsizer.io
  scope: Namespaced
  names:
    kind: VerticalSizerSlice
    plural: verticalsizerslices
    singular: verticalsizerslice
    shortNames: [vszs]
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - {name: Sizer, type: string, jsonPath: '.metadata.ownerReferences[0].name'}
    - {name: Sizer-Kind, type: string, jsonPath: '.metadata.ownerReferences[0].kind'}
    - {name: Index, type: integer, jsonPath: .index}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    schema:
      openAPIV3Schema:
        description: Workload entries that do not fit in the status of a sizer or a report. The operator keeps it.
        type: object
        properties:
          index: {type: integer, description: 'Its number among the slices of its sizer, from 1.'}
          observedGeneration: {type: integer, description: The generation of the spec that this was made for., format: int64}
          workloads:
            description: More entries of its sizer's status.workloads.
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
                        description: The limits that we first gave it where its template has none. Growth counts from them.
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
                      estimatedFrom: {type: string, description: The workload of the same image whose usage stands in until
                          it has its own.}
                      stale: {type: boolean, description: True where there is no usable history. The target then only raises
                          a new pod.}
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
                raisedUntil: {format: date-time, type: string, description: 'Until when the values that someone raised, in
                    its template or on a pod, are a floor.'}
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

# Written by `npm run generate`. Do not edit.
items:
  - apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata:
      name: replicatedconfigmaps.repl.k8s.isenberg.us
      annotations:
        kube-ripple.dev/spec-digest: 7f6bece819f52dfe
        helm.sh/resource-policy: keep
    spec:
      group: repl.k8s.isenberg.us
      scope: Cluster
      names:
        kind: ReplicatedConfigMap
        plural: replicatedconfigmaps
        singular: replicatedconfigmap
        shortNames:
          - rcm
      versions:
        - name: v1
          served: true
          storage: true
          subresources:
            status: {}
          additionalPrinterColumns:
            - name: Ready
              type: string
              jsonPath: .status.conditions[?(@.type=="Ready")].status
            - name: Copies
              type: integer
              jsonPath: .status.copies
            - name: Reason
              type: string
              jsonPath: .status.conditions[?(@.type=="Ready")].reason
            - name: Message
              type: string
              jsonPath: .status.conditions[?(@.type=="Ready")].message
              priority: 1
            - name: Age
              type: date
              jsonPath: .metadata.creationTimestamp
          schema:
            openAPIV3Schema:
              type: object
              properties:
                spec:
                  type: object
                  properties:
                    data:
                      type: object
                      additionalProperties:
                        type: string
                      description: Text entries, as in a ConfigMap.
                      maxProperties: 10000
                      x-kubernetes-validations:
                        - rule: self.all(key, key.matches('^[-._a-zA-Z0-9]{1,253}$') && key != '.' && !key.startsWith('..'))
                          message: a key must be 1 to 253 letters, digits, "-", "_" or ".", and may not be "." or start with ".."
                    binaryData:
                      type: object
                      additionalProperties:
                        type: string
                        format: byte
                      description: Base64 entries, as in a ConfigMap.
                      maxProperties: 10000
                      x-kubernetes-validations:
                        - rule: self.all(key, key.matches('^[-._a-zA-Z0-9]{1,253}$') && key != '.' && !key.startsWith('..'))
                          message: a key must be 1 to 253 letters, digits, "-", "_" or ".", and may not be "." or start with ".."
                    namespaceSelector:
                      type: object
                      properties:
                        matchLabels:
                          type: object
                          additionalProperties:
                            type: string
                        matchExpressions:
                          type: array
                          items:
                            type: object
                            properties:
                              key:
                                type: string
                                minLength: 1
                              operator:
                                type: string
                                enum:
                                  - In
                                  - NotIn
                                  - Exists
                                  - DoesNotExist
                              values:
                                type: array
                                items:
                                  type: string
                            required:
                              - key
                              - operator
                            x-kubernetes-validations:
                              - rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                                message: In and NotIn need values; Exists and DoesNotExist take none
                          maxItems: 100
                      x-kubernetes-map-type: atomic
                      description: "Which namespaces get a copy. Default: those labelled rcm-sync=true. Empty: all."
                  x-kubernetes-validations:
                    - rule: "!has(self.data) || !has(self.binaryData) || self.data.all(key, !(key in self.binaryData))"
                      message: a key may be in data or in binaryData, not in both
                status:
                  type: object
                  properties:
                    observedGeneration:
                      format: int64
                      type: integer
                    copies:
                      description: How many namespaces hold an up-to-date copy.
                      type: integer
                    namespaces:
                      description: Those namespaces, sorted.
                      type: array
                      items:
                        type: string
                    namespacesTruncated:
                      description: Set if not all of them fit in the list.
                      type: boolean
                    conflicts:
                      description: Selected namespaces without an up-to-date copy, and why.
                      type: array
                      items:
                        type: object
                        properties:
                          namespace:
                            type: string
                          reason:
                            type: string
                            enum:
                              - Conflict
                              - Rejected
                              - Retrying
                              - InvalidConsent
                              - Paused
                              - NotAccepted
                              - StillRead
                          message:
                            type: string
                        required:
                          - namespace
                          - reason
                          - message
                    conflictsTruncated:
                      description: Set if not all of them fit in the list.
                      type: boolean
                    conditions:
                      type: array
                      items:
                        type: object
                        properties:
                          type:
                            type: string
                          status:
                            type: string
                            enum:
                              - "True"
                              - "False"
                              - Unknown
                          reason:
                            type: string
                          message:
                            type: string
                          observedGeneration:
                            format: int64
                            type: integer
                          lastTransitionTime:
                            type: string
                            format: date-time
                        required:
                          - type
                          - status
                          - reason
                          - lastTransitionTime
                      x-kubernetes-list-type: map
                      x-kubernetes-list-map-keys:
                        - type
              description: A ConfigMap that is kept in every selected namespace.
  - apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata:
      name: rolloutpolicies.kube-ripple.dev
      annotations:
        kube-ripple.dev/spec-digest: dd11e778d4fd40ac
        helm.sh/resource-policy: keep
    spec:
      group: kube-ripple.dev
      scope: Cluster
      names:
        kind: RolloutPolicy
        plural: rolloutpolicies
        singular: rolloutpolicy
      versions:
        - name: v1
          served: true
          storage: true
          subresources:
            status: {}
          additionalPrinterColumns:
            - name: First stage
              type: string
              jsonPath: .spec.stages[0].name
            - name: Deadline
              type: string
              jsonPath: .spec.deadline
            - name: On failure
              type: string
              jsonPath: .spec.onFailure
            - name: Age
              type: date
              jsonPath: .metadata.creationTimestamp
          schema:
            openAPIV3Schema:
              type: object
              properties:
                spec:
                  type: object
                  properties:
                    stages:
                      description: In order.
                      maxItems: 31
                      x-kubernetes-list-type: map
                      x-kubernetes-list-map-keys:
                        - name
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                            minLength: 1
                            maxLength: 63
                            description: What `status` and approvals call it.
                          clusterSelector:
                            description: By the labels of the target's member cluster.
                            type: object
                            properties:
                              matchLabels:
                                type: object
                                additionalProperties:
                                  type: string
                              matchExpressions:
                                type: array
                                items:
                                  type: object
                                  properties:
                                    key:
                                      type: string
                                      minLength: 1
                                    operator:
                                      type: string
                                      enum:
                                        - In
                                        - NotIn
                                        - Exists
                                        - DoesNotExist
                                    values:
                                      type: array
                                      items:
                                        type: string
                                  required:
                                    - key
                                    - operator
                                  x-kubernetes-validations:
                                    - rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                                      message: In and NotIn need values; Exists and DoesNotExist take none
                                maxItems: 100
                            x-kubernetes-map-type: atomic
                          namespaceSelector:
                            description: By the labels of the target's namespace.
                            type: object
                            properties:
                              matchLabels:
                                type: object
                                additionalProperties:
                                  type: string
                              matchExpressions:
                                type: array
                                items:
                                  type: object
                                  properties:
                                    key:
                                      type: string
                                      minLength: 1
                                    operator:
                                      type: string
                                      enum:
                                        - In
                                        - NotIn
                                        - Exists
                                        - DoesNotExist
                                    values:
                                      type: array
                                      items:
                                        type: string
                                  required:
                                    - key
                                    - operator
                                  x-kubernetes-validations:
                                    - rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                                      message: In and NotIn need values; Exists and DoesNotExist take none
                                maxItems: 100
                            x-kubernetes-map-type: atomic
                          workloadSelector:
                            description: By the labels of a workload that reads the source.
                            type: object
                            properties:
                              matchLabels:
                                type: object
                                additionalProperties:
                                  type: string
                              matchExpressions:
                                type: array
                                items:
                                  type: object
                                  properties:
                                    key:
                                      type: string
                                      minLength: 1
                                    operator:
                                      type: string
                                      enum:
                                        - In
                                        - NotIn
                                        - Exists
                                        - DoesNotExist
                                    values:
                                      type: array
                                      items:
                                        type: string
                                  required:
                                    - key
                                    - operator
                                  x-kubernetes-validations:
                                    - rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                                      message: In and NotIn need values; Exists and DoesNotExist take none
                                maxItems: 100
                            x-kubernetes-map-type: atomic
                          approval:
                            description: Wait for `kube-ripple approve` before the first batch.
                            type: boolean
                          batches:
                            maxItems: 50
                            description: "How many of its targets have the change after each batch. Default: all at once."
                            type: array
                            items:
                              minimum: 1
                              pattern: ^\s*(\d+|(100|\d{1,2})\s*%)\s*$
                              description: A count, or a share such as "10%".
                              x-kubernetes-int-or-string: true
                          soak:
                            description: How long each batch must stay healthy, such as 10m.
                            pattern: ^\s*(0|((\d+(\.\d*)?|\.\d+)(ms|s|m|h|d))+)\s*$
                            minimum: 0
                            maximum: 0
                            x-kubernetes-int-or-string: true
                        required:
                          - name
                        description: A target is in the first stage that matches it. The rest form a last stage.
                    deadline:
                      description: "How long new Pods may go without progress. Default: 10m."
                      pattern: ^\s*(0|((\d+(\.\d*)?|\.\d+)(ms|s|m|h|d))+)\s*$
                      minimum: 0
                      maximum: 0
                      x-kubernetes-int-or-string: true
                    maxFailures:
                      description: "How many targets may fail, or which share of those admitted. Default: 0."
                      minimum: 0
                      pattern: ^\s*(\d+|(100|\d{1,2})\s*%)\s*$
                      x-kubernetes-int-or-string: true
                    onFailure:
                      description: "Default: rollback, but halt for a Secret."
                      type: string
                      enum:
                        - rollback
                        - halt
                    windows:
                      description: When batches may start.
                      maxItems: 50
                      type: array
                      items:
                        type: object
                        properties:
                          kind:
                            type: string
                            enum:
                              - allow
                              - deny
                            description: Whether batches may start in it.
                          schedule:
                            type: string
                            description: When it opens, as five cron fields.
                          duration:
                            description: How long it stays open, such as 7h.
                            pattern: ^\s*(0|((\d+(\.\d*)?|\.\d+)(ms|s|m|h|d))+)\s*$
                            minimum: 0
                            maximum: 0
                            x-kubernetes-int-or-string: true
                          timeZone:
                            description: "Such as Europe/Berlin. Default: UTC."
                            type: string
                        required:
                          - kind
                          - schedule
                          - duration
                        description: Deny wins. Once there is an allow window, all other times are closed.
                    alerts:
                      description: "`off`, or `{ignore: [NAME or glob], labels: {namespace: LABEL, pod: LABEL}}`. Needs the setting prometheus."
                      x-kubernetes-preserve-unknown-fields: true
                    checks:
                      description: What each batch must pass, besides its Pods staying ready.
                      maxItems: 20
                      x-kubernetes-list-type: map
                      x-kubernetes-list-map-keys:
                        - name
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                            minLength: 1
                            maxLength: 63
                            description: What messages call it.
                          query:
                            maxLength: 4096
                            description: PromQL for an instant vector. It may use $cluster, $namespace, $pods and $workloads.
                            type: string
                            minLength: 1
                          min:
                            description: No series may be lower.
                            type: number
                          max:
                            description: No series may be higher.
                            type: number
                          noData:
                            description: "For an empty answer or NaN. Default: wait."
                            type: string
                            enum:
                              - wait
                              - pass
                          hook:
                            maxLength: 63
                            description: A name from the setting hooks.
                            type: string
                            pattern: ^[\w.-]+$
                          onFailure:
                            description: "Default: the policy's."
                            type: string
                            enum:
                              - rollback
                              - halt
                        required:
                          - name
                        description: A query or a hook that each batch must pass.
                        x-kubernetes-validations:
                          - rule: has(self.query) != has(self.hook)
                            message: set either query or hook
                          - rule: has(self.query) == (has(self.min) || has(self.max))
                            message: a query needs min, max or both, and a hook takes neither
                  description: The policy. A rollout keeps it as it was at its start.
              required:
                - spec
              description: How the changes of the sources that name it are staged.
  - apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata:
      name: stagedrollouts.kube-ripple.dev
      annotations:
        kube-ripple.dev/spec-digest: cdfe82b3c3b07d63
        helm.sh/resource-policy: keep
    spec:
      group: kube-ripple.dev
      scope: Namespaced
      names:
        kind: StagedRollout
        plural: stagedrollouts
        singular: stagedrollout
        shortNames:
          - sro
      versions:
        - name: v1
          served: true
          storage: true
          subresources:
            status: {}
          additionalPrinterColumns:
            - name: Phase
              type: string
              jsonPath: .status.phase
            - name: Reason
              type: string
              jsonPath: .status.reason
            - name: Stage
              type: string
              jsonPath: .status.stage
            - name: Admitted
              type: string
              jsonPath: .status.admitted
            - name: Stable
              type: string
              jsonPath: .status.stable
            - name: Candidate
              type: string
              jsonPath: .status.candidate
            - name: Message
              type: string
              jsonPath: .status.message
              priority: 1
            - name: Age
              type: date
              jsonPath: .metadata.creationTimestamp
          schema:
            openAPIV3Schema:
              type: object
              properties:
                spec:
                  type: object
                  properties:
                    stable:
                      description: What a target gets unless it is admitted.
                      type: object
                      properties:
                        version:
                          description: A version of the source, in this namespace.
                          type: string
                        keys:
                          description: The key list that shapes its copies.
                          type: string
                        image:
                          description: An Artifact's reference.
                          type: string
                        sequence:
                          description: The Artifact's sequence for that reference.
                          type: integer
                        sources:
                          description: "For sources that move as one: the value of each, by Kind/name."
                          type: object
                          additionalProperties:
                            type: object
                            properties:
                              version:
                                description: A version of the source, in this namespace.
                                type: string
                              keys:
                                description: The key list that shapes its copies.
                                type: string
                              image:
                                description: An Artifact's reference.
                                type: string
                              sequence:
                                description: The Artifact's sequence for that reference.
                                type: integer
                    candidate:
                      description: What is being rolled out.
                      type: object
                      properties:
                        version:
                          description: A version of the source, in this namespace.
                          type: string
                        keys:
                          description: The key list that shapes its copies.
                          type: string
                        image:
                          description: An Artifact's reference.
                          type: string
                        sequence:
                          description: The Artifact's sequence for that reference.
                          type: integer
                        sources:
                          description: "For sources that move as one: the value of each, by Kind/name."
                          type: object
                          additionalProperties:
                            type: object
                            properties:
                              version:
                                description: A version of the source, in this namespace.
                                type: string
                              keys:
                                description: The key list that shapes its copies.
                                type: string
                              image:
                                description: An Artifact's reference.
                                type: string
                              sequence:
                                description: The Artifact's sequence for that reference.
                                type: integer
                    rejected:
                      description: The last ten values that failed. They are not tried again unasked.
                      type: array
                      items:
                        type: object
                        properties:
                          version:
                            description: A version of the source, in this namespace.
                            type: string
                          keys:
                            description: The key list that shapes its copies.
                            type: string
                          image:
                            description: An Artifact's reference.
                            type: string
                          sequence:
                            description: The Artifact's sequence for that reference.
                            type: integer
                          sources:
                            description: "For sources that move as one: the value of each, by Kind/name."
                            type: object
                            additionalProperties:
                              type: object
                              properties:
                                version:
                                  description: A version of the source, in this namespace.
                                  type: string
                                keys:
                                  description: The key list that shapes its copies.
                                  type: string
                                image:
                                  description: An Artifact's reference.
                                  type: string
                                sequence:
                                  description: The Artifact's sequence for that reference.
                                  type: integer
                    admitted:
                      description: "The targets that get the candidate: namespaces, as CLUSTER/NAMESPACE in a member, or workloads as Kind/name."
                      type: array
                      items:
                        type: string
                    members:
                      description: For each member cluster with such a target, the uid of its kube-system.
                      x-kubernetes-map-type: atomic
                      type: object
                      additionalProperties:
                        type: string
                    superseded:
                      description: The targets that keep an earlier candidate until they are admitted.
                      type: array
                      items:
                        type: string
                    unbound:
                      description: The workloads that read the source by its own name when it opted in. They are bound once admitted.
                      type: array
                      items:
                        type: string
                    bindsMounts:
                      description: Whether a workload that mounts the source by its own name is bound to stable at once.
                      type: boolean
                    previous:
                      description: What was stable before. Going back to it needs no approval or window.
                      type: object
                      properties:
                        version:
                          description: A version of the source, in this namespace.
                          type: string
                        keys:
                          description: The key list that shapes its copies.
                          type: string
                        image:
                          description: An Artifact's reference.
                          type: string
                        sequence:
                          description: The Artifact's sequence for that reference.
                          type: integer
                        sources:
                          description: "For sources that move as one: the value of each, by Kind/name."
                          type: object
                          additionalProperties:
                            type: object
                            properties:
                              version:
                                description: A version of the source, in this namespace.
                                type: string
                              keys:
                                description: The key list that shapes its copies.
                                type: string
                              image:
                                description: An Artifact's reference.
                                type: string
                              sequence:
                                description: The Artifact's sequence for that reference.
                                type: integer
                    run:
                      description: Counts the candidates.
                      type: integer
                    approvals:
                      description: Each is RUN/STAGE, so that it holds for one candidate.
                      type: array
                      items:
                        type: string
                    policy:
                      description: The policy as it was when this run began.
                      type: object
                      properties:
                        name:
                          type: string
                          description: Its name.
                        spec:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          x-kubernetes-map-type: atomic
                      required:
                        - name
                        - spec
                    progress:
                      description: Where this run is.
                      type: object
                      properties:
                        startedAt:
                          type: string
                          format: date-time
                          description: When it began.
                        change:
                          type: string
                          description: Which keys or image it changes, and who did that.
                        stages:
                          description: The stages that had targets when they were last counted.
                          type: array
                          items:
                            type: object
                            properties:
                              name:
                                type: string
                                description: Its name.
                              batches:
                                type: array
                                items:
                                  type: integer
                                description: How many of its targets are admitted after each batch.
                            required:
                              - name
                              - batches
                        stage:
                          description: The stage of the last batch, from 0.
                          type: integer
                        isLastBatch:
                          description: Whether every target was admitted by then.
                          type: boolean
                        admittedAt:
                          description: When the last batch was admitted.
                          type: string
                          format: date-time
                        passed:
                          description: How many of the admitted targets, in order, are in batches that have passed.
                          type: integer
                        healthySince:
                          description: Written by an earlier release, in place of `passed`.
                          type: string
                          format: date-time
                        passedAt:
                          description: When the last of those passed.
                          type: string
                          format: date-time
                        wasSilent:
                          description: Whether it gave no evidence.
                          type: boolean
                        testedStage:
                          description: The last stage that gave evidence.
                          type: integer
                        evidence:
                          description: What the last verdict rested on.
                          type: object
                          properties:
                            pods:
                              type: integer
                              description: How many Pods ran the candidate and stayed ready through the soak.
                            from:
                              description: The first few of them, or for those of another namespace its name.
                              type: array
                              items:
                                type: string
                            readySeconds:
                              type: integer
                              description: How long the youngest of them had been ready.
                            restarts:
                              type: integer
                              description: Restarts of all Pods that ran the candidate.
                            silent:
                              type: integer
                              description: How many workloads or targets gave no evidence.
                            why:
                              description: The first few of those, each with its reason.
                              type: array
                              items:
                                type: string
                            checks:
                              description: What the alerts, queries and hooks showed.
                              type: array
                              items:
                                type: string
                          required:
                            - pods
                            - readySeconds
                            - restarts
                            - silent
                        paused:
                          description: Whether a pause has stopped the deadline.
                          type: boolean
                        resumedAt:
                          description: When the deadline started again.
                          type: string
                          format: date-time
                      required:
                        - startedAt
                    checks:
                      description: What alerts, queries and hooks say. The alerts of a run that failed stay until one completes.
                      type: array
                      items:
                        type: object
                        properties:
                          check:
                            type: string
                            description: The name of the check, or `alerts`.
                          run:
                            type: integer
                            description: The run that it is about.
                          target:
                            description: The target, unless it is about the whole batch.
                            type: string
                          id:
                            description: A digest of which alert it is, or of which batch a hook was asked about.
                            type: string
                          state:
                            type: string
                            enum:
                              - passed
                              - watching
                              - unknown
                              - pending
                              - excused
                              - failed
                            description: "`excused` holds the batch, and never fails it."
                          isRunning:
                            description: Whether a hook has asked for more time.
                            type: boolean
                          since:
                            type: string
                            format: date-time
                            description: When that began.
                          message:
                            type: string
                            description: What was seen.
                          doubt:
                            description: Why it need not be the change's doing.
                            type: string
                        required:
                          - check
                          - run
                          - state
                          - since
                          - message
                    baselines:
                      description: Digests of how each admitted workload was before, to tell who is to blame.
                      x-kubernetes-map-type: atomic
                      type: object
                      additionalProperties:
                        type: string
                    digests:
                      description: Of the versions that it names. Other content under such a name does not count.
                      x-kubernetes-map-type: atomic
                      type: object
                      additionalProperties:
                        type: string
                    halted:
                      description: Why nothing more is admitted.
                      type: object
                      properties:
                        reason:
                          type: string
                          description: One word.
                        message:
                          type: string
                          description: What happened.
                        until:
                          description: The failure may have another cause, so the run goes on once this target gives evidence.
                          type: string
                      required:
                        - reason
                        - message
                    returning:
                      description: The targets that a rollback took back, until all of their pods are.
                      type: array
                      items:
                        type: string
                    history:
                      description: The last twenty runs, newest first.
                      type: array
                      items:
                        type: object
                        properties:
                          reason:
                            type: string
                            description: One word.
                          message:
                            type: string
                            description: What happened.
                          run:
                            type: integer
                            description: Its number.
                          value:
                            type: object
                            properties:
                              version:
                                description: A version of the source, in this namespace.
                                type: string
                              keys:
                                description: The key list that shapes its copies.
                                type: string
                              image:
                                description: An Artifact's reference.
                                type: string
                              sequence:
                                description: The Artifact's sequence for that reference.
                                type: integer
                              sources:
                                description: "For sources that move as one: the value of each, by Kind/name."
                                type: object
                                additionalProperties:
                                  type: object
                                  properties:
                                    version:
                                      description: A version of the source, in this namespace.
                                      type: string
                                    keys:
                                      description: The key list that shapes its copies.
                                      type: string
                                    image:
                                      description: An Artifact's reference.
                                      type: string
                                    sequence:
                                      description: The Artifact's sequence for that reference.
                                      type: integer
                            description: Its candidate.
                          result:
                            type: string
                            enum:
                              - Complete
                              - RolledBack
                              - Superseded
                            description: How it ended.
                          endedAt:
                            type: string
                            format: date-time
                            description: When.
                          change:
                            type: string
                            description: Which keys or image it changes, and who did that.
                          evidence:
                            description: What its last verdict rested on.
                            type: object
                            properties:
                              pods:
                                type: integer
                                description: How many Pods ran the candidate and stayed ready through the soak.
                              from:
                                description: The first few of them, or for those of another namespace its name.
                                type: array
                                items:
                                  type: string
                              readySeconds:
                                type: integer
                                description: How long the youngest of them had been ready.
                              restarts:
                                type: integer
                                description: Restarts of all Pods that ran the candidate.
                              silent:
                                type: integer
                                description: How many workloads or targets gave no evidence.
                              why:
                                description: The first few of those, each with its reason.
                                type: array
                                items:
                                  type: string
                              checks:
                                description: What the alerts, queries and hooks showed.
                                type: array
                                items:
                                  type: string
                            required:
                              - pods
                              - readySeconds
                              - restarts
                              - silent
                        required:
                          - reason
                          - message
                          - run
                          - value
                          - result
                          - endedAt
                    actions:
                      description: What people have decided, newest first.
                      type: array
                      items:
                        type: object
                        properties:
                          verb:
                            type: string
                            enum:
                              - approve
                              - retry
                              - expedite
                              - rollback
                              - pause
                              - resume
                            description: What was done.
                          by:
                            description: The user, as the API server knows them.
                            type: string
                          at:
                            type: string
                            description: When.
                          run:
                            description: The run that it was about.
                            type: integer
                          stage:
                            description: The stage that was approved.
                            type: string
                          value:
                            description: The version or image that it was about.
                            type: string
                        required:
                          - verb
                          - at
                    group:
                      description: The rollout group that the source is in, or is joining or leaving. That has a record of its own.
                      type: string
                    held:
                      description: "Of a group: whether a rollback keeps it on stable until it is resumed."
                      type: boolean
                    orphanedAt:
                      description: When the source, or its annotation, was found missing. `grace` counts from here.
                      type: string
                      format: date-time
                  description: The decisions of the rollout function. Change them with the kube-ripple command.
                status:
                  description: "A report for people and for `kubectl wait`. "
                  type: object
                  properties:
                    reason:
                      type: string
                      description: One word.
                    message:
                      type: string
                      description: What happened.
                    observedGeneration:
                      type: integer
                      description: The generation that this status describes.
                    phase:
                      type: string
                      enum:
                        - Progressing
                        - Waiting
                        - Halted
                        - RollingBack
                        - RolledBack
                        - Complete
                      description: How far the rollout is.
                    stable:
                      type: string
                      description: The stable version or image.
                    candidate:
                      type: string
                      description: The version or image that is being rolled out.
                    stage:
                      type: string
                      description: The stage that is running, or is waited for.
                    admitted:
                      type: string
                      description: "Targets that are admitted, out of all: 5/50."
                    stages:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                            description: Its name.
                          batches:
                            type: array
                            items:
                              type: integer
                            description: How many of its targets are admitted after each batch.
                          admitted:
                            type: integer
                            description: How many are admitted now.
                        required:
                          - name
                          - batches
                          - admitted
                      description: The stages that have targets.
                    conditions:
                      type: array
                      items:
                        type: object
                        properties:
                          type:
                            type: string
                          status:
                            type: string
                            enum:
                              - "True"
                              - "False"
                              - Unknown
                          reason:
                            type: string
                          message:
                            type: string
                          observedGeneration:
                            format: int64
                            type: integer
                          lastTransitionTime:
                            type: string
                            format: date-time
                        required:
                          - type
                          - status
                          - reason
                          - lastTransitionTime
                      x-kubernetes-list-type: map
                      x-kubernetes-list-map-keys:
                        - type
              required:
                - spec
              description: How the changes of one source are rolling out. Its name is KIND-NAME.
  - apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata:
      name: artifacts.kube-ripple.dev
      annotations:
        kube-ripple.dev/spec-digest: 7a1f47020e3288e8
        helm.sh/resource-policy: keep
    spec:
      group: kube-ripple.dev
      scope: Namespaced
      names:
        kind: Artifact
        plural: artifacts
        singular: artifact
      versions:
        - name: v1
          served: true
          storage: true
          subresources:
            status: {}
          additionalPrinterColumns:
            - name: Ready
              type: string
              jsonPath: .status.conditions[?(@.type=="Ready")].status
            - name: State
              type: string
              jsonPath: .status.conditions[0].reason
            - name: Bound
              type: string
              jsonPath: .status.bound
            - name: Reference
              type: string
              jsonPath: .status.reference
            - name: Sequence
              type: integer
              jsonPath: .status.sequence
              priority: 1
            - name: Message
              type: string
              jsonPath: .status.conditions[0].message
              priority: 1
            - name: Age
              type: date
              jsonPath: .metadata.creationTimestamp
          schema:
            openAPIV3Schema:
              type: object
              properties:
                spec:
                  type: object
                  properties:
                    type:
                      description: The artifact's type, as Spinnaker names it.
                      type: string
                      enum:
                        - docker/image
                      default: docker/image
                    name:
                      type: string
                      description: The repository, with no tag or digest. Workloads of this namespace that run it follow.
                      minLength: 1
                      maxLength: 255
                    reference:
                      description: "Pins the image: the repository with a tag, a digest or both."
                      minLength: 1
                      maxLength: 1024
                      type: string
                    follow:
                      type: object
                      properties:
                        tag:
                          description: One tag, such as main. The newest push wins.
                          minLength: 1
                          maxLength: 128
                          type: string
                        semver:
                          description: A range, such as ^1.4. The highest version wins.
                          minLength: 1
                          maxLength: 256
                          type: string
                        pattern:
                          description: Tags with * and ? as wildcards, such as release-*. The newest push wins.
                          minLength: 1
                          maxLength: 128
                          type: string
                        regexp:
                          description: Tags that match this RE2 expression. Without an order, the newest push wins.
                          minLength: 1
                          maxLength: 256
                          type: string
                        suffix:
                          description: "With semver: what follows the version in each tag, such as -alpine."
                          minLength: 1
                          maxLength: 128
                          type: string
                        order:
                          description: "With regexp: the highest wins, by the group named compare or else the whole tag."
                          type: string
                          enum:
                            - numerical
                            - alphabetical
                      description: Which pushes move this Artifact.
                      x-kubernetes-validations:
                        - rule: "[has(self.tag), has(self.semver), has(self.pattern), has(self.regexp)].exists_one(given, given)"
                          message: set exactly one of tag, semver and pattern, or regexp alone
                        - rule: "!has(self.suffix) || has(self.semver)"
                          message: suffix goes with semver
                        - rule: "!has(self.order) || has(self.regexp)"
                          message: order goes with regexp
                    match:
                      type: object
                      properties:
                        tags:
                          description: Those whose tag matches, with * and ? as wildcards.
                          minLength: 1
                          maxLength: 128
                          type: string
                        containers:
                          minItems: 1
                          description: Those of containers and image volumes with one of these names, with * and ? as wildcards.
                          type: array
                          items:
                            type: string
                        workloadSelector:
                          description: Those of workloads with these labels.
                          type: object
                          properties:
                            matchLabels:
                              type: object
                              additionalProperties:
                                type: string
                            matchExpressions:
                              type: array
                              items:
                                type: object
                                properties:
                                  key:
                                    type: string
                                    minLength: 1
                                  operator:
                                    type: string
                                    enum:
                                      - In
                                      - NotIn
                                      - Exists
                                      - DoesNotExist
                                  values:
                                    type: array
                                    items:
                                      type: string
                                required:
                                  - key
                                  - operator
                                x-kubernetes-validations:
                                  - rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                                    message: In and NotIn need values; Exists and DoesNotExist take none
                              maxItems: 100
                          x-kubernetes-map-type: atomic
                      description: "Which of the fields that name the repository follow. Each key narrows it. Default: all."
                    poll:
                      description: "How often the registry is asked, such as 5m. 0: only for the first value. Default: the setting pollInterval."
                      x-kubernetes-int-or-string: true
                    minAge:
                      description: How long an image waits after we first see it, such as 1h.
                      x-kubernetes-int-or-string: true
                    pullSecret:
                      description: "The Secret with the login for look-ups. Default: those of the workloads that follow."
                      minLength: 1
                      maxLength: 253
                      type: string
                    resolveDigest:
                      description: Looks up the digest of a pinned tag, once.
                      type: boolean
                  required:
                    - name
                  x-kubernetes-validations:
                    - rule: has(self.reference) != has(self.follow)
                      message: set exactly one of reference (to pin an image) and follow (to follow pushes)
                status:
                  type: object
                  properties:
                    reference:
                      description: The image that workloads are bound to.
                      type: string
                    sequence:
                      description: Rises each time the reference changes.
                      type: integer
                      format: int64
                    latest:
                      description: What the spec asks for. It differs from the reference during a hold or a pause.
                      type: string
                    ranBefore:
                      description: What the workloads ran before the first reference, if they all ran the same.
                      type: string
                    history:
                      description: The references so far, newest first.
                      type: array
                      items:
                        type: object
                        properties:
                          sequence:
                            type: integer
                            format: int64
                            description: The number that `kube-ripple rollback --to` takes.
                          reference:
                            type: string
                            description: The image.
                          cause:
                            type: string
                            enum:
                              - Pinned
                              - Pushed
                              - Held
                            description: Why it became current.
                          since:
                            type: string
                            format: date-time
                            description: When it became current.
                          by:
                            description: The field manager that pinned or held it.
                            type: string
                        required:
                          - sequence
                          - reference
                          - cause
                          - since
                    pushes:
                      description: The best pushes that spec.follow matches, best first.
                      type: array
                      items:
                        type: object
                        properties:
                          reference:
                            type: string
                            description: The image.
                          tag:
                            type: string
                            description: The tag that it was pushed to.
                          time:
                            type: string
                            format: date-time
                            description: When it was pushed, by the clock of the sender.
                          seen:
                            description: When we first heard of it.
                            type: string
                            format: date-time
                        required:
                          - reference
                          - tag
                          - time
                    ignorePushesUntil:
                      description: The last push that an earlier spec followed. One that is no newer is late.
                      type: string
                      format: date-time
                    passedOver:
                      description: The last pushes that spec.follow did not take, newest first.
                      type: array
                      items:
                        type: object
                        properties:
                          tag:
                            type: string
                            description: The tag that was pushed.
                          why:
                            type: string
                            description: Why it was not taken.
                        required:
                          - tag
                          - why
                    resolved:
                      description: The pinned tag with its digest, under spec.resolveDigest.
                      type: string
                    retryAfter:
                      description: Until when the registry has asked not to be called.
                      type: string
                      format: date-time
                    observedGeneration:
                      format: int64
                      description: The generation that this status describes.
                      type: integer
                    workloads:
                      description: The first 100 workloads whose pod template names the reference, as Kind/name.
                      type: array
                      items:
                        type: string
                    bound:
                      description: "Workloads that name the reference, out of those that name the repository: 2/3."
                      type: string
                    conditions:
                      type: array
                      items:
                        type: object
                        properties:
                          type:
                            type: string
                          status:
                            type: string
                            enum:
                              - "True"
                              - "False"
                              - Unknown
                          reason:
                            type: string
                          message:
                            type: string
                          observedGeneration:
                            format: int64
                            type: integer
                          lastTransitionTime:
                            type: string
                            format: date-time
                        required:
                          - type
                          - status
                          - reason
                          - lastTransitionTime
                      x-kubernetes-list-type: map
                      x-kubernetes-list-map-keys:
                        - type
              required:
                - spec
              description: An image that the workloads of its namespace follow.

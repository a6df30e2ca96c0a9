# Written by `npm run generate`. Do not edit.
items:
  - apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata:
      name: replicatedconfigmaps.repl.k8s.isenberg.us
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
              description: A ConfigMap that is kept in every selected namespace.
              properties:
                spec:
                  type: object
                  properties:
                    data:
                      type: object
                      description: Text entries, as in a ConfigMap.
                      maxProperties: 10000
                      additionalProperties:
                        type: string
                      x-kubernetes-validations:
                        - rule: self.all(key, key.matches('^[-._a-zA-Z0-9]{1,253}$') && key != '.' && !key.startsWith('..'))
                          message: a key must be 1 to 253 letters, digits, "-", "_" or ".", and may not be "." or start with ".."
                    binaryData:
                      type: object
                      description: Base64 entries, as in a ConfigMap.
                      maxProperties: 10000
                      additionalProperties:
                        type: string
                        format: byte
                      x-kubernetes-validations:
                        - rule: self.all(key, key.matches('^[-._a-zA-Z0-9]{1,253}$') && key != '.' && !key.startsWith('..'))
                          message: a key must be 1 to 253 letters, digits, "-", "_" or ".", and may not be "." or start with ".."
                    namespaceSelector:
                      type: object
                      description: "Which namespaces get a copy. Default: those labelled rcm-sync=true. Empty: all."
                      x-kubernetes-map-type: atomic
                      properties:
                        matchLabels:
                          type: object
                          additionalProperties:
                            type: string
                        matchExpressions:
                          type: array
                          maxItems: 100
                          items:
                            type: object
                            required:
                              - key
                              - operator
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
                            x-kubernetes-validations:
                              - rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                                message: In and NotIn need values; Exists and DoesNotExist take none
                  x-kubernetes-validations:
                    - rule: "!has(self.data) || !has(self.binaryData) || self.data.all(key, !(key in self.binaryData))"
                      message: a key may be in data or in binaryData, not in both
                status:
                  type: object
                  properties:
                    observedGeneration:
                      type: integer
                      format: int64
                    copies:
                      type: integer
                      description: How many namespaces hold an up-to-date copy.
                    namespaces:
                      type: array
                      description: Those namespaces, sorted.
                      items:
                        type: string
                    namespacesTruncated:
                      type: boolean
                      description: Set if not all of them fit in the list.
                    conflicts:
                      type: array
                      description: Selected namespaces without an up-to-date copy, and why.
                      items:
                        type: object
                        required:
                          - namespace
                          - reason
                          - message
                        properties:
                          namespace:
                            type: string
                          reason:
                            type: string
                          message:
                            type: string
                    conflictsTruncated:
                      type: boolean
                      description: Set if not all of them fit in the list.
                    conditions:
                      type: array
                      x-kubernetes-list-type: map
                      x-kubernetes-list-map-keys:
                        - type
                      items:
                        type: object
                        required:
                          - type
                          - status
                          - reason
                          - lastTransitionTime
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
                            type: integer
                            format: int64
                          lastTransitionTime:
                            type: string
                            format: date-time
  - apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata:
      name: rolloutpolicies.kube-ripple.dev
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
              description: How the changes of the sources that name it are staged.
              required:
                - spec
              properties:
                spec:
                  type: object
                  description: The policy. A rollout keeps it as it was at its start.
                  properties:
                    stages:
                      type: array
                      description: In order.
                      items:
                        type: object
                        description: A target is in the first stage that matches it. The rest form a last stage.
                        required:
                          - name
                        properties:
                          name:
                            type: string
                            description: What `status` and approvals call it.
                            minLength: 1
                            maxLength: 63
                          namespaceSelector:
                            type: object
                            description: By the labels of the target's namespace.
                            x-kubernetes-map-type: atomic
                            properties:
                              matchLabels:
                                type: object
                                additionalProperties:
                                  type: string
                              matchExpressions:
                                type: array
                                maxItems: 100
                                items:
                                  type: object
                                  required:
                                    - key
                                    - operator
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
                                  x-kubernetes-validations:
                                    - rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                                      message: In and NotIn need values; Exists and DoesNotExist take none
                          workloadSelector:
                            type: object
                            description: By the labels of a workload that reads the source.
                            x-kubernetes-map-type: atomic
                            properties:
                              matchLabels:
                                type: object
                                additionalProperties:
                                  type: string
                              matchExpressions:
                                type: array
                                maxItems: 100
                                items:
                                  type: object
                                  required:
                                    - key
                                    - operator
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
                                  x-kubernetes-validations:
                                    - rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                                      message: In and NotIn need values; Exists and DoesNotExist take none
                          approval:
                            type: boolean
                            description: Wait for `kube-ripple approve` before the first batch.
                          batches:
                            type: array
                            description: "How many of its targets have the change after each batch. Default: all at once."
                            items:
                              description: A count, or a share such as "10%".
                              x-kubernetes-int-or-string: true
                              minimum: 1
                              pattern: ^\s*(\d+|(100|\d{1,2})\s*%)\s*$
                            maxItems: 50
                          soak:
                            type: string
                            description: How long each batch must stay healthy, such as 10m.
                            pattern: ^\s*(0|((\d+(\.\d*)?|\.\d+)(ms|s|m|h))+)\s*$
                      maxItems: 31
                      x-kubernetes-list-type: map
                      x-kubernetes-list-map-keys:
                        - name
                    deadline:
                      type: string
                      description: "A workload that is not healthy this long after its patch has failed. Default: 10m."
                      pattern: ^\s*(0|((\d+(\.\d*)?|\.\d+)(ms|s|m|h))+)\s*$
                    maxFailures:
                      description: "How many targets may fail, or which share of those admitted. Default: 0."
                      x-kubernetes-int-or-string: true
                      minimum: 0
                      pattern: ^\s*(\d+|(100|\d{1,2})\s*%)\s*$
                    onFailure:
                      type: string
                      description: "Default: rollback, but halt for a Secret."
                      enum:
                        - rollback
                        - halt
                    windows:
                      type: array
                      description: When batches may start.
                      items:
                        type: object
                        description: Deny wins. Once there is an allow window, all other times are closed.
                        required:
                          - kind
                          - schedule
                          - duration
                        properties:
                          kind:
                            type: string
                            description: Whether batches may start in it.
                            enum:
                              - allow
                              - deny
                          schedule:
                            type: string
                            description: When it opens, as five cron fields.
                          duration:
                            type: string
                            description: How long it stays open, such as 7h.
                            pattern: ^\s*(0|((\d+(\.\d*)?|\.\d+)(ms|s|m|h))+)\s*$
                          timeZone:
                            type: string
                            description: "Such as Europe/Berlin. Default: UTC."
                      maxItems: 50
  - apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata:
      name: stagedrollouts.kube-ripple.dev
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
              description: How the changes of one source are rolling out. Its name is KIND-NAME.
              required:
                - spec
              properties:
                spec:
                  type: object
                  description: The decisions of the rollout function. Change them with the kube-ripple command.
                  properties:
                    stable:
                      type: object
                      description: What a target gets unless it is admitted.
                      properties:
                        version:
                          type: string
                          description: A version of the source, in this namespace.
                        keys:
                          type: string
                          description: The key list that shapes its copies.
                        image:
                          type: string
                          description: An Artifact's reference.
                        sequence:
                          type: integer
                          description: The Artifact's sequence for that reference.
                    candidate:
                      type: object
                      description: What is being rolled out.
                      properties:
                        version:
                          type: string
                          description: A version of the source, in this namespace.
                        keys:
                          type: string
                          description: The key list that shapes its copies.
                        image:
                          type: string
                          description: An Artifact's reference.
                        sequence:
                          type: integer
                          description: The Artifact's sequence for that reference.
                    rejected:
                      type: array
                      description: The last ten values that failed. They are not tried again unasked.
                      items:
                        type: object
                        description: A value.
                        properties:
                          version:
                            type: string
                            description: A version of the source, in this namespace.
                          keys:
                            type: string
                            description: The key list that shapes its copies.
                          image:
                            type: string
                            description: An Artifact's reference.
                          sequence:
                            type: integer
                            description: The Artifact's sequence for that reference.
                    admitted:
                      type: array
                      description: "The targets that get the candidate: namespaces, or workloads as Kind/name."
                      items:
                        type: string
                    superseded:
                      type: array
                      description: The targets that keep an earlier candidate until they are admitted.
                      items:
                        type: string
                    unbound:
                      type: array
                      description: The workloads that read the source by its own name when it opted in. They are bound once admitted.
                      items:
                        type: string
                    run:
                      type: integer
                      description: Counts the candidates.
                    approvals:
                      type: array
                      description: Each is RUN/STAGE, so that it holds for one candidate.
                      items:
                        type: string
                    policy:
                      type: object
                      description: The policy as it was when this run began.
                      properties:
                        name:
                          type: string
                          description: Its name.
                        spec:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          x-kubernetes-map-type: atomic
                    progress:
                      type: object
                      description: Where this run is.
                      properties:
                        startedAt:
                          type: string
                          description: When it began.
                          format: date-time
                        stages:
                          type: array
                          description: The stages that had targets when they were last counted.
                          items:
                            type: object
                            description: One stage.
                            properties:
                              name:
                                type: string
                                description: Its name.
                              batches:
                                type: array
                                description: How many of its targets are admitted after each batch.
                                items:
                                  type: integer
                        stage:
                          type: integer
                          description: The stage of the last batch, from 0.
                        isLastBatch:
                          type: boolean
                          description: Whether every target was admitted by then.
                        admittedAt:
                          type: string
                          description: When the last batch was admitted.
                          format: date-time
                        healthySince:
                          type: string
                          description: Since when all that is admitted has been healthy.
                          format: date-time
                        paused:
                          type: boolean
                          description: Whether a pause has stopped the deadline.
                        resumedAt:
                          type: string
                          description: When the deadline started again.
                          format: date-time
                    baselines:
                      type: object
                      description: Digests of how each admitted workload stood before, to tell who is to blame.
                      additionalProperties:
                        type: string
                      x-kubernetes-map-type: atomic
                    halted:
                      type: object
                      description: Why nothing more is admitted.
                      properties:
                        reason:
                          type: string
                          description: One word.
                        message:
                          type: string
                          description: What happened.
                    history:
                      type: array
                      description: The last twenty runs, newest first.
                      items:
                        type: object
                        description: One run.
                        properties:
                          run:
                            type: integer
                            description: Its number.
                          value:
                            type: object
                            description: Its candidate.
                            properties:
                              version:
                                type: string
                                description: A version of the source, in this namespace.
                              keys:
                                type: string
                                description: The key list that shapes its copies.
                              image:
                                type: string
                                description: An Artifact's reference.
                              sequence:
                                type: integer
                                description: The Artifact's sequence for that reference.
                          result:
                            type: string
                            description: How it ended.
                            enum:
                              - Complete
                              - RolledBack
                              - Superseded
                          reason:
                            type: string
                            description: One word.
                          message:
                            type: string
                            description: What happened.
                          endedAt:
                            type: string
                            description: When.
                            format: date-time
                    orphanedAt:
                      type: string
                      description: When the source, or its annotation, was found missing. `grace` counts from here.
                      format: date-time
                status:
                  type: object
                  description: A report for people and for `kubectl wait`. Nothing is decided by it.
                  properties:
                    observedGeneration:
                      type: integer
                      description: The generation that this status describes.
                    phase:
                      type: string
                      description: Where the rollout stands.
                      enum:
                        - Progressing
                        - Waiting
                        - Halted
                        - RolledBack
                        - Complete
                    reason:
                      type: string
                      description: One word.
                    message:
                      type: string
                      description: What happened.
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
                      description: The stages that have targets.
                      items:
                        type: object
                        description: One stage.
                        properties:
                          name:
                            type: string
                            description: Its name.
                          batches:
                            type: array
                            description: How many of its targets are admitted after each batch.
                            items:
                              type: integer
                          admitted:
                            type: integer
                            description: How many are admitted now.
                    conditions:
                      type: array
                      x-kubernetes-list-type: map
                      x-kubernetes-list-map-keys:
                        - type
                      items:
                        type: object
                        required:
                          - type
                          - status
                          - reason
                          - lastTransitionTime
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
                            type: integer
                            format: int64
                          lastTransitionTime:
                            type: string
                            format: date-time
  - apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata:
      name: artifacts.kube-ripple.dev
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
              jsonPath: .status.conditions[?(@.type=="Ready")].reason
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
              jsonPath: .status.conditions[?(@.type=="Ready")].message
              priority: 1
            - name: Age
              type: date
              jsonPath: .metadata.creationTimestamp
          schema:
            openAPIV3Schema:
              type: object
              description: An image that the workloads of its namespace follow.
              required:
                - spec
              properties:
                spec:
                  type: object
                  required:
                    - name
                  properties:
                    type:
                      type: string
                      description: The artifact's type, as Spinnaker names it.
                      enum:
                        - docker/image
                      default: docker/image
                    name:
                      type: string
                      description: The repository, with no tag or digest. Workloads of this namespace that run it follow.
                      minLength: 1
                      maxLength: 255
                    reference:
                      type: string
                      description: "Pins the image: the repository with a tag, a digest or both."
                      minLength: 1
                      maxLength: 1024
                    resolveDigest:
                      type: boolean
                      description: Looks up the digest of a pinned tag, once.
                    follow:
                      type: object
                      description: Which pushes move this Artifact.
                      properties:
                        tag:
                          type: string
                          description: One tag, such as main. The newest push wins.
                          minLength: 1
                          maxLength: 128
                        semver:
                          type: string
                          description: A range, such as ^1.4. The highest version wins.
                          minLength: 1
                          maxLength: 256
                        pattern:
                          type: string
                          description: Tags with * and ? as wildcards, such as release-*. The newest push wins.
                          minLength: 1
                          maxLength: 128
                        regexp:
                          type: string
                          description: Tags that match this RE2 expression. Without an order, the newest push wins.
                          minLength: 1
                          maxLength: 256
                        suffix:
                          type: string
                          description: "With semver: what follows the version in each tag, such as -alpine."
                          minLength: 1
                          maxLength: 128
                        order:
                          type: string
                          description: "With regexp: the highest wins, by the group named compare or else the whole tag."
                          enum:
                            - numerical
                            - alphabetical
                      x-kubernetes-validations:
                        - rule: "[has(self.tag), has(self.semver), has(self.pattern), has(self.regexp)].exists_one(given, given)"
                          message: set exactly one of tag, semver and pattern, or regexp alone
                        - rule: "!has(self.suffix) || has(self.semver)"
                          message: suffix goes with semver
                        - rule: "!has(self.order) || has(self.regexp)"
                          message: order goes with regexp
                    match:
                      type: object
                      description: "Which of the fields that name the repository follow. Each key narrows it. Default: all."
                      properties:
                        tags:
                          type: string
                          description: Those whose tag matches, with * and ? as wildcards.
                          minLength: 1
                          maxLength: 128
                        containers:
                          type: array
                          description: Those of containers and image volumes with one of these names, with * and ? as wildcards.
                          minItems: 1
                          items:
                            type: string
                        workloadSelector:
                          type: object
                          description: Those of workloads with these labels.
                          x-kubernetes-map-type: atomic
                          properties:
                            matchLabels:
                              type: object
                              additionalProperties:
                                type: string
                            matchExpressions:
                              type: array
                              maxItems: 100
                              items:
                                type: object
                                required:
                                  - key
                                  - operator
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
                                x-kubernetes-validations:
                                  - rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                                    message: In and NotIn need values; Exists and DoesNotExist take none
                    poll:
                      x-kubernetes-int-or-string: true
                      description: "How often the registry is asked, such as 5m. 0: only for the first value. Default: the setting pollInterval."
                    minAge:
                      x-kubernetes-int-or-string: true
                      description: How long an image waits after we first see it, such as 1h.
                    pullSecret:
                      type: string
                      description: "The Secret with the login for look-ups. Default: those of the workloads that follow."
                      minLength: 1
                      maxLength: 253
                  x-kubernetes-validations:
                    - rule: has(self.reference) != has(self.follow)
                      message: set exactly one of reference (to pin an image) and follow (to follow pushes)
                status:
                  type: object
                  properties:
                    observedGeneration:
                      type: integer
                      format: int64
                      description: The generation that this status describes.
                    reference:
                      type: string
                      description: The image that workloads are bound to.
                    sequence:
                      type: integer
                      format: int64
                      description: Rises each time the reference changes.
                    latest:
                      type: string
                      description: What the spec asks for. It differs from the reference during a hold or a pause.
                    ranBefore:
                      type: string
                      description: What the workloads ran before the first reference, if they all ran the same.
                    history:
                      type: array
                      description: The references so far, newest first.
                      items:
                        type: object
                        required:
                          - sequence
                          - reference
                          - cause
                          - since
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
                            description: Why it became current.
                            enum:
                              - Pinned
                              - Pushed
                              - Held
                          since:
                            type: string
                            format: date-time
                            description: When it became current.
                          by:
                            type: string
                            description: The field manager that pinned or held it.
                    pushes:
                      type: array
                      description: The best pushes that spec.follow matches, best first.
                      items:
                        type: object
                        required:
                          - reference
                          - tag
                          - time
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
                            type: string
                            format: date-time
                            description: When we first heard of it.
                    passedOver:
                      type: array
                      description: The last pushes that spec.follow did not take, newest first.
                      items:
                        type: object
                        required:
                          - tag
                          - why
                        properties:
                          tag:
                            type: string
                            description: The tag that was pushed.
                          why:
                            type: string
                            description: Why it was not taken.
                    resolved:
                      type: string
                      description: The pinned tag with its digest, under spec.resolveDigest.
                    retryAfter:
                      type: string
                      format: date-time
                      description: Until when the registry has asked not to be called.
                    ignorePushesUntil:
                      type: string
                      format: date-time
                      description: The last push that an earlier spec followed. One that is no newer is late.
                    workloads:
                      type: array
                      description: The first 100 workloads whose pod template names the reference, as Kind/name.
                      items:
                        type: string
                    bound:
                      type: string
                      description: "Workloads that name the reference, out of those that name the repository: 2/3."
                    conditions:
                      type: array
                      x-kubernetes-list-type: map
                      x-kubernetes-list-map-keys:
                        - type
                      items:
                        type: object
                        required:
                          - type
                          - status
                          - reason
                          - lastTransitionTime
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
                            type: integer
                            format: int64
                          lastTransitionTime:
                            type: string
                            format: date-time

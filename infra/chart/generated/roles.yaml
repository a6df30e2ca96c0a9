# Written by `npm run generate`. Do not edit.
apiVersion: v1
kind: List
items:
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata:
      name: kube-ripple-viewer
    rules:
      - apiGroups:
          - apiextensions.k8s.io
        resources:
          - customresourcedefinitions
        verbs:
          - get
        resourceNames:
          - artifacts.kube-ripple.dev
      - apiGroups:
          - ""
        resources:
          - namespaces
        verbs:
          - get
          - list
      - apiGroups:
          - kube-ripple.dev
        resources:
          - artifacts
        verbs:
          - get
          - list
          - watch
      - apiGroups:
          - repl.k8s.isenberg.us
        resources:
          - replicatedconfigmaps
        verbs:
          - get
          - list
          - watch
      - apiGroups:
          - kube-ripple.dev
        resources:
          - rolloutpolicies
        verbs:
          - get
          - list
          - watch
      - apiGroups:
          - kube-ripple.dev
        resources:
          - stagedrollouts
        verbs:
          - get
          - list
          - watch
      - apiGroups:
          - ""
        resources:
          - configmaps
        verbs:
          - get
          - list
      - apiGroups:
          - apps
        resources:
          - deployments
        verbs:
          - get
          - list
      - apiGroups:
          - apps
        resources:
          - statefulsets
        verbs:
          - get
          - list
      - apiGroups:
          - apps
        resources:
          - daemonsets
        verbs:
          - get
          - list
      - apiGroups:
          - batch
        resources:
          - cronjobs
        verbs:
          - get
          - list
      - apiGroups:
          - argoproj.io
        resources:
          - rollouts
        verbs:
          - get
          - list
      - apiGroups:
          - apps
        resources:
          - replicasets
        verbs:
          - get
          - list
      - apiGroups:
          - ""
        resources:
          - pods
        verbs:
          - get
          - list
      - apiGroups:
          - networking.k8s.io
        resources:
          - ingresses
        verbs:
          - get
          - list
      - apiGroups:
          - ""
        resources:
          - serviceaccounts
        verbs:
          - get
          - list
      - apiGroups:
          - ""
        resources:
          - events
        verbs:
          - get
          - list
      - apiGroups:
          - ""
        resources:
          - nodes
        verbs:
          - get
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata:
      name: kube-ripple-approver
    rules:
      - apiGroups:
          - apiextensions.k8s.io
        resources:
          - customresourcedefinitions
        verbs:
          - get
        resourceNames:
          - artifacts.kube-ripple.dev
      - apiGroups:
          - ""
        resources:
          - namespaces
        verbs:
          - get
          - list
      - apiGroups:
          - kube-ripple.dev
        resources:
          - artifacts
        verbs:
          - get
          - list
          - watch
      - apiGroups:
          - repl.k8s.isenberg.us
        resources:
          - replicatedconfigmaps
        verbs:
          - get
          - list
          - watch
      - apiGroups:
          - kube-ripple.dev
        resources:
          - rolloutpolicies
        verbs:
          - get
          - list
          - watch
      - apiGroups:
          - kube-ripple.dev
        resources:
          - stagedrollouts
        verbs:
          - get
          - list
          - watch
          - patch
          - approve
      - apiGroups:
          - ""
        resources:
          - configmaps
        verbs:
          - get
          - list
      - apiGroups:
          - apps
        resources:
          - deployments
        verbs:
          - get
          - list
      - apiGroups:
          - apps
        resources:
          - statefulsets
        verbs:
          - get
          - list
      - apiGroups:
          - apps
        resources:
          - daemonsets
        verbs:
          - get
          - list
      - apiGroups:
          - batch
        resources:
          - cronjobs
        verbs:
          - get
          - list
      - apiGroups:
          - argoproj.io
        resources:
          - rollouts
        verbs:
          - get
          - list
      - apiGroups:
          - apps
        resources:
          - replicasets
        verbs:
          - get
          - list
      - apiGroups:
          - ""
        resources:
          - pods
        verbs:
          - get
          - list
      - apiGroups:
          - networking.k8s.io
        resources:
          - ingresses
        verbs:
          - get
          - list
      - apiGroups:
          - ""
        resources:
          - serviceaccounts
        verbs:
          - get
          - list
      - apiGroups:
          - ""
        resources:
          - events
        verbs:
          - get
          - list
      - apiGroups:
          - ""
        resources:
          - nodes
        verbs:
          - get
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata:
      name: kube-ripple-tenant
    rules:
      - apiGroups:
          - apiextensions.k8s.io
        resources:
          - customresourcedefinitions
        verbs:
          - get
        resourceNames:
          - artifacts.kube-ripple.dev
      - apiGroups:
          - ""
        resources:
          - namespaces
        verbs:
          - get
          - list
      - apiGroups:
          - kube-ripple.dev
        resources:
          - artifacts
        verbs:
          - get
          - list
          - watch
          - create
          - update
          - patch
          - delete
      - apiGroups:
          - repl.k8s.isenberg.us
        resources:
          - replicatedconfigmaps
        verbs:
          - get
          - list
          - watch
      - apiGroups:
          - kube-ripple.dev
        resources:
          - rolloutpolicies
        verbs:
          - get
          - list
          - watch
      - apiGroups:
          - kube-ripple.dev
        resources:
          - stagedrollouts
        verbs:
          - get
          - list
          - watch
          - patch
          - steer
      - apiGroups:
          - ""
        resources:
          - configmaps
        verbs:
          - get
          - list
      - apiGroups:
          - apps
        resources:
          - deployments
        verbs:
          - get
          - list
      - apiGroups:
          - apps
        resources:
          - statefulsets
        verbs:
          - get
          - list
      - apiGroups:
          - apps
        resources:
          - daemonsets
        verbs:
          - get
          - list
      - apiGroups:
          - batch
        resources:
          - cronjobs
        verbs:
          - get
          - list
      - apiGroups:
          - argoproj.io
        resources:
          - rollouts
        verbs:
          - get
          - list
      - apiGroups:
          - apps
        resources:
          - replicasets
        verbs:
          - get
          - list
      - apiGroups:
          - ""
        resources:
          - pods
        verbs:
          - get
          - list
      - apiGroups:
          - networking.k8s.io
        resources:
          - ingresses
        verbs:
          - get
          - list
      - apiGroups:
          - ""
        resources:
          - serviceaccounts
        verbs:
          - get
          - list
      - apiGroups:
          - ""
        resources:
          - events
        verbs:
          - get
          - list
      - apiGroups:
          - ""
        resources:
          - nodes
        verbs:
          - get
  - apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicy
    metadata:
      name: kube-ripple-approvals
    spec:
      matchConstraints:
        resourceRules:
          - apiGroups:
              - kube-ripple.dev
            apiVersions:
              - "*"
            operations:
              - UPDATE
            resources:
              - stagedrollouts
      variables:
        - name: actions
          expression: object.spec.?actions.orValue([]).filter(one, !(one in oldObject.spec.?actions.orValue([])))
        - name: dropped
          expression: oldObject.spec.?actions.orValue([]).filter(one, !(one in object.spec.?actions.orValue([])))
        - name: approvals
          expression: object.spec.?approvals.orValue([]).filter(one, !(one in oldObject.spec.?approvals.orValue([])))
        - name: approves
          expression: authorizer.requestResource.check('approve').allowed()
        - name: steers
          expression: authorizer.requestResource.check('steer').allowed()
        - name: deletes
          expression: authorizer.requestResource.check('delete').allowed()
      validations:
        - expression: variables.actions.all(one, one.?by.orValue('') == request.userInfo.username) || variables.deletes
          message: an action must name the user who takes it
        - expression: variables.approvals.all(one, variables.actions.exists(action, action.verb == 'approve' && one == string(action.run) + '/' + action.stage))
          message: an approval must be on record; use kube-ripple approve
        - expression: variables.approvals.all(one, one.startsWith(string(oldObject.spec.?run.orValue(0)) + '/'))
          message: an approval must be for the current run
        - expression: ((size(variables.dropped) == 0 || size(object.spec.?actions.orValue([])) >= 20 && variables.dropped == [oldObject.spec.actions[size(oldObject.spec.actions) - 1]]) && object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences) || variables.deletes
          message: earlier actions must stay on record
        - expression: size(variables.approvals) == 0 || variables.approves || !variables.steers
          message: your role may not approve
        - expression: "!variables.approves || variables.steers || (object.spec.all(key, key in ['approvals', 'actions'] || (key in oldObject.spec ? oldObject.spec[key] == object.spec[key] : object.spec[key] in [dyn([]), dyn({})])) && oldObject.spec.all(key, key in ['approvals', 'actions'] || (key in object.spec ? object.spec[key] == oldObject.spec[key] : oldObject.spec[key] in [dyn([]), dyn({})])) && object.metadata.?labels == oldObject.metadata.?labels && object.metadata.?annotations == oldObject.metadata.?annotations && object.metadata.?finalizers == oldObject.metadata.?finalizers)"
          message: your role may only approve
  - apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicyBinding
    metadata:
      name: kube-ripple-approvals
    spec:
      policyName: kube-ripple-approvals
      validationActions:
        - Deny

# Written by `npm run generate`. Do not edit.
webhooks:
  - admissionReviewVersions:
      - v1
    failurePolicy: Ignore
    timeoutSeconds: 5
    sideEffects: NoneOnDryRun
    name: admit.kube-ripple.dev
    rules:
      - operations:
          - CREATE
          - UPDATE
        apiGroups:
          - apps
        apiVersions:
          - "*"
        resources:
          - deployments
        scope: Namespaced
      - operations:
          - CREATE
          - UPDATE
        apiGroups:
          - apps
        apiVersions:
          - "*"
        resources:
          - statefulsets
        scope: Namespaced
      - operations:
          - CREATE
          - UPDATE
        apiGroups:
          - apps
        apiVersions:
          - "*"
        resources:
          - daemonsets
        scope: Namespaced
      - operations:
          - CREATE
          - UPDATE
        apiGroups:
          - batch
        apiVersions:
          - "*"
        resources:
          - cronjobs
        scope: Namespaced
      - operations:
          - CREATE
          - UPDATE
        apiGroups:
          - argoproj.io
        apiVersions:
          - "*"
        resources:
          - rollouts
        scope: Namespaced
      - operations:
          - CREATE
          - UPDATE
        apiGroups:
          - networking.k8s.io
        apiVersions:
          - "*"
        resources:
          - ingresses
        scope: Namespaced
      - operations:
          - CREATE
          - UPDATE
        apiGroups:
          - ""
        apiVersions:
          - "*"
        resources:
          - serviceaccounts
        scope: Namespaced
      - operations:
          - CREATE
          - UPDATE
        apiGroups:
          - batch
        apiVersions:
          - "*"
        resources:
          - jobs
        scope: Namespaced
    matchConditions:
      - name: not-made-by-a-cronjob
        expression: request.resource.resource != 'jobs' || !has(object.metadata.ownerReferences)
  - admissionReviewVersions:
      - v1
    failurePolicy: Ignore
    timeoutSeconds: 5
    sideEffects: NoneOnDryRun
    name: unstamped-pods.admit.kube-ripple.dev
    rules:
      - operations:
          - CREATE
        apiGroups:
          - ""
        apiVersions:
          - "*"
        resources:
          - pods
        scope: Namespaced
    namespaceSelector:
      matchLabels:
        kube-ripple.dev/has-versions: "true"
    matchConditions:
      - name: may-name-a-source
        expression: object.spec.?containers.orValue([]).exists(x7, x7.?env.orValue([]).exists(x5, !x5.?valueFrom.?configMapKeyRef.?name.orValue('').matches('^$|^kube-root-ca[.]crt$|-v(er-|[0-9]{2})[0-9]+$'))) || object.spec.?initContainers.orValue([]).exists(x7, x7.?env.orValue([]).exists(x5, !x5.?valueFrom.?configMapKeyRef.?name.orValue('').matches('^$|^kube-root-ca[.]crt$|-v(er-|[0-9]{2})[0-9]+$'))) || object.spec.?containers.orValue([]).exists(x6, x6.?envFrom.orValue([]).exists(x4, !x4.?configMapRef.?name.orValue('').matches('^$|^kube-root-ca[.]crt$|-v(er-|[0-9]{2})[0-9]+$'))) || object.spec.?initContainers.orValue([]).exists(x6, x6.?envFrom.orValue([]).exists(x4, !x4.?configMapRef.?name.orValue('').matches('^$|^kube-root-ca[.]crt$|-v(er-|[0-9]{2})[0-9]+$'))) || object.spec.?volumes.orValue([]).exists(x4, !x4.?configMap.?name.orValue('').matches('^$|^kube-root-ca[.]crt$|-v(er-|[0-9]{2})[0-9]+$')) || object.spec.?volumes.orValue([]).exists(x7, x7.?projected.?sources.orValue([]).exists(x5, !x5.?configMap.?name.orValue('').matches('^$|^kube-root-ca[.]crt$|-v(er-|[0-9]{2})[0-9]+$'))) || object.spec.?containers.orValue([]).exists(x7, x7.?env.orValue([]).exists(x5, !x5.?valueFrom.?secretKeyRef.?name.orValue('').matches('^$|^kube-root-ca[.]crt$|-v(er-|[0-9]{2})[0-9]+$'))) || object.spec.?initContainers.orValue([]).exists(x7, x7.?env.orValue([]).exists(x5, !x5.?valueFrom.?secretKeyRef.?name.orValue('').matches('^$|^kube-root-ca[.]crt$|-v(er-|[0-9]{2})[0-9]+$'))) || object.spec.?containers.orValue([]).exists(x6, x6.?envFrom.orValue([]).exists(x4, !x4.?secretRef.?name.orValue('').matches('^$|^kube-root-ca[.]crt$|-v(er-|[0-9]{2})[0-9]+$'))) || object.spec.?initContainers.orValue([]).exists(x6, x6.?envFrom.orValue([]).exists(x4, !x4.?secretRef.?name.orValue('').matches('^$|^kube-root-ca[.]crt$|-v(er-|[0-9]{2})[0-9]+$'))) || object.spec.?volumes.orValue([]).exists(x4, !x4.?secret.?secretName.orValue('').matches('^$|^kube-root-ca[.]crt$|-v(er-|[0-9]{2})[0-9]+$')) || object.spec.?volumes.orValue([]).exists(x4, !x4.?azureFile.?secretName.orValue('').matches('^$|^kube-root-ca[.]crt$|-v(er-|[0-9]{2})[0-9]+$')) || object.spec.?volumes.orValue([]).exists(x7, x7.?projected.?sources.orValue([]).exists(x5, !x5.?secret.?name.orValue('').matches('^$|^kube-root-ca[.]crt$|-v(er-|[0-9]{2})[0-9]+$'))) || object.spec.?volumes.orValue([]).exists(x5, !x5.?csi.?nodePublishSecretRef.?name.orValue('').matches('^$|^kube-root-ca[.]crt$|-v(er-|[0-9]{2})[0-9]+$')) || object.spec.?volumes.orValue([]).exists(x5, !x5.?cephfs.?secretRef.?name.orValue('').matches('^$|^kube-root-ca[.]crt$|-v(er-|[0-9]{2})[0-9]+$')) || object.spec.?volumes.orValue([]).exists(x5, !x5.?cinder.?secretRef.?name.orValue('').matches('^$|^kube-root-ca[.]crt$|-v(er-|[0-9]{2})[0-9]+$')) || object.spec.?volumes.orValue([]).exists(x5, !x5.?flexVolume.?secretRef.?name.orValue('').matches('^$|^kube-root-ca[.]crt$|-v(er-|[0-9]{2})[0-9]+$')) || object.spec.?volumes.orValue([]).exists(x5, !x5.?iscsi.?secretRef.?name.orValue('').matches('^$|^kube-root-ca[.]crt$|-v(er-|[0-9]{2})[0-9]+$')) || object.spec.?volumes.orValue([]).exists(x5, !x5.?rbd.?secretRef.?name.orValue('').matches('^$|^kube-root-ca[.]crt$|-v(er-|[0-9]{2})[0-9]+$')) || object.spec.?volumes.orValue([]).exists(x5, !x5.?scaleIO.?secretRef.?name.orValue('').matches('^$|^kube-root-ca[.]crt$|-v(er-|[0-9]{2})[0-9]+$')) || object.spec.?volumes.orValue([]).exists(x5, !x5.?storageos.?secretRef.?name.orValue('').matches('^$|^kube-root-ca[.]crt$|-v(er-|[0-9]{2})[0-9]+$'))
      - name: is-not-stamped
        expression: "!(has(object.metadata.annotations) && 'kube-ripple.dev/bound' in object.metadata.annotations && (object.spec.?containers.orValue([]).exists(x7, x7.?env.orValue([]).exists(x5, object.metadata.annotations['kube-ripple.dev/bound'].contains('\"configmap/' + x5.?valueFrom.?configMapKeyRef.?name.orValue('') + '\":'))) || object.spec.?initContainers.orValue([]).exists(x7, x7.?env.orValue([]).exists(x5, object.metadata.annotations['kube-ripple.dev/bound'].contains('\"configmap/' + x5.?valueFrom.?configMapKeyRef.?name.orValue('') + '\":'))) || object.spec.?containers.orValue([]).exists(x6, x6.?envFrom.orValue([]).exists(x4, object.metadata.annotations['kube-ripple.dev/bound'].contains('\"configmap/' + x4.?configMapRef.?name.orValue('') + '\":'))) || object.spec.?initContainers.orValue([]).exists(x6, x6.?envFrom.orValue([]).exists(x4, object.metadata.annotations['kube-ripple.dev/bound'].contains('\"configmap/' + x4.?configMapRef.?name.orValue('') + '\":'))) || object.spec.?volumes.orValue([]).exists(x4, object.metadata.annotations['kube-ripple.dev/bound'].contains('\"configmap/' + x4.?configMap.?name.orValue('') + '\":')) || object.spec.?volumes.orValue([]).exists(x7, x7.?projected.?sources.orValue([]).exists(x5, object.metadata.annotations['kube-ripple.dev/bound'].contains('\"configmap/' + x5.?configMap.?name.orValue('') + '\":'))) || object.spec.?containers.orValue([]).exists(x7, x7.?env.orValue([]).exists(x5, object.metadata.annotations['kube-ripple.dev/bound'].contains('\"secret/' + x5.?valueFrom.?secretKeyRef.?name.orValue('') + '\":'))) || object.spec.?initContainers.orValue([]).exists(x7, x7.?env.orValue([]).exists(x5, object.metadata.annotations['kube-ripple.dev/bound'].contains('\"secret/' + x5.?valueFrom.?secretKeyRef.?name.orValue('') + '\":'))) || object.spec.?containers.orValue([]).exists(x6, x6.?envFrom.orValue([]).exists(x4, object.metadata.annotations['kube-ripple.dev/bound'].contains('\"secret/' + x4.?secretRef.?name.orValue('') + '\":'))) || object.spec.?initContainers.orValue([]).exists(x6, x6.?envFrom.orValue([]).exists(x4, object.metadata.annotations['kube-ripple.dev/bound'].contains('\"secret/' + x4.?secretRef.?name.orValue('') + '\":'))) || object.spec.?volumes.orValue([]).exists(x4, object.metadata.annotations['kube-ripple.dev/bound'].contains('\"secret/' + x4.?secret.?secretName.orValue('') + '\":')) || object.spec.?volumes.orValue([]).exists(x4, object.metadata.annotations['kube-ripple.dev/bound'].contains('\"secret/' + x4.?azureFile.?secretName.orValue('') + '\":')) || object.spec.?volumes.orValue([]).exists(x7, x7.?projected.?sources.orValue([]).exists(x5, object.metadata.annotations['kube-ripple.dev/bound'].contains('\"secret/' + x5.?secret.?name.orValue('') + '\":'))) || object.spec.?volumes.orValue([]).exists(x5, object.metadata.annotations['kube-ripple.dev/bound'].contains('\"secret/' + x5.?csi.?nodePublishSecretRef.?name.orValue('') + '\":')) || object.spec.?volumes.orValue([]).exists(x5, object.metadata.annotations['kube-ripple.dev/bound'].contains('\"secret/' + x5.?cephfs.?secretRef.?name.orValue('') + '\":')) || object.spec.?volumes.orValue([]).exists(x5, object.metadata.annotations['kube-ripple.dev/bound'].contains('\"secret/' + x5.?cinder.?secretRef.?name.orValue('') + '\":')) || object.spec.?volumes.orValue([]).exists(x5, object.metadata.annotations['kube-ripple.dev/bound'].contains('\"secret/' + x5.?flexVolume.?secretRef.?name.orValue('') + '\":')) || object.spec.?volumes.orValue([]).exists(x5, object.metadata.annotations['kube-ripple.dev/bound'].contains('\"secret/' + x5.?iscsi.?secretRef.?name.orValue('') + '\":')) || object.spec.?volumes.orValue([]).exists(x5, object.metadata.annotations['kube-ripple.dev/bound'].contains('\"secret/' + x5.?rbd.?secretRef.?name.orValue('') + '\":')) || object.spec.?volumes.orValue([]).exists(x5, object.metadata.annotations['kube-ripple.dev/bound'].contains('\"secret/' + x5.?scaleIO.?secretRef.?name.orValue('') + '\":')) || object.spec.?volumes.orValue([]).exists(x5, object.metadata.annotations['kube-ripple.dev/bound'].contains('\"secret/' + x5.?storageos.?secretRef.?name.orValue('') + '\":'))))"
  - admissionReviewVersions:
      - v1
    failurePolicy: Ignore
    timeoutSeconds: 5
    sideEffects: NoneOnDryRun
    name: stamped-pods.admit.kube-ripple.dev
    rules:
      - operations:
          - CREATE
          - UPDATE
        apiGroups:
          - ""
        apiVersions:
          - "*"
        resources:
          - pods
        scope: Namespaced
    matchConditions:
      - name: is-stamped
        expression: has(object.metadata.annotations) && 'kube-ripple.dev/bound' in object.metadata.annotations && (object.spec.?containers.orValue([]).exists(x7, x7.?env.orValue([]).exists(x5, object.metadata.annotations['kube-ripple.dev/bound'].contains('"configmap/' + x5.?valueFrom.?configMapKeyRef.?name.orValue('') + '":'))) || object.spec.?initContainers.orValue([]).exists(x7, x7.?env.orValue([]).exists(x5, object.metadata.annotations['kube-ripple.dev/bound'].contains('"configmap/' + x5.?valueFrom.?configMapKeyRef.?name.orValue('') + '":'))) || object.spec.?containers.orValue([]).exists(x6, x6.?envFrom.orValue([]).exists(x4, object.metadata.annotations['kube-ripple.dev/bound'].contains('"configmap/' + x4.?configMapRef.?name.orValue('') + '":'))) || object.spec.?initContainers.orValue([]).exists(x6, x6.?envFrom.orValue([]).exists(x4, object.metadata.annotations['kube-ripple.dev/bound'].contains('"configmap/' + x4.?configMapRef.?name.orValue('') + '":'))) || object.spec.?volumes.orValue([]).exists(x4, object.metadata.annotations['kube-ripple.dev/bound'].contains('"configmap/' + x4.?configMap.?name.orValue('') + '":')) || object.spec.?volumes.orValue([]).exists(x7, x7.?projected.?sources.orValue([]).exists(x5, object.metadata.annotations['kube-ripple.dev/bound'].contains('"configmap/' + x5.?configMap.?name.orValue('') + '":'))) || object.spec.?containers.orValue([]).exists(x7, x7.?env.orValue([]).exists(x5, object.metadata.annotations['kube-ripple.dev/bound'].contains('"secret/' + x5.?valueFrom.?secretKeyRef.?name.orValue('') + '":'))) || object.spec.?initContainers.orValue([]).exists(x7, x7.?env.orValue([]).exists(x5, object.metadata.annotations['kube-ripple.dev/bound'].contains('"secret/' + x5.?valueFrom.?secretKeyRef.?name.orValue('') + '":'))) || object.spec.?containers.orValue([]).exists(x6, x6.?envFrom.orValue([]).exists(x4, object.metadata.annotations['kube-ripple.dev/bound'].contains('"secret/' + x4.?secretRef.?name.orValue('') + '":'))) || object.spec.?initContainers.orValue([]).exists(x6, x6.?envFrom.orValue([]).exists(x4, object.metadata.annotations['kube-ripple.dev/bound'].contains('"secret/' + x4.?secretRef.?name.orValue('') + '":'))) || object.spec.?volumes.orValue([]).exists(x4, object.metadata.annotations['kube-ripple.dev/bound'].contains('"secret/' + x4.?secret.?secretName.orValue('') + '":')) || object.spec.?volumes.orValue([]).exists(x4, object.metadata.annotations['kube-ripple.dev/bound'].contains('"secret/' + x4.?azureFile.?secretName.orValue('') + '":')) || object.spec.?volumes.orValue([]).exists(x7, x7.?projected.?sources.orValue([]).exists(x5, object.metadata.annotations['kube-ripple.dev/bound'].contains('"secret/' + x5.?secret.?name.orValue('') + '":'))) || object.spec.?volumes.orValue([]).exists(x5, object.metadata.annotations['kube-ripple.dev/bound'].contains('"secret/' + x5.?csi.?nodePublishSecretRef.?name.orValue('') + '":')) || object.spec.?volumes.orValue([]).exists(x5, object.metadata.annotations['kube-ripple.dev/bound'].contains('"secret/' + x5.?cephfs.?secretRef.?name.orValue('') + '":')) || object.spec.?volumes.orValue([]).exists(x5, object.metadata.annotations['kube-ripple.dev/bound'].contains('"secret/' + x5.?cinder.?secretRef.?name.orValue('') + '":')) || object.spec.?volumes.orValue([]).exists(x5, object.metadata.annotations['kube-ripple.dev/bound'].contains('"secret/' + x5.?flexVolume.?secretRef.?name.orValue('') + '":')) || object.spec.?volumes.orValue([]).exists(x5, object.metadata.annotations['kube-ripple.dev/bound'].contains('"secret/' + x5.?iscsi.?secretRef.?name.orValue('') + '":')) || object.spec.?volumes.orValue([]).exists(x5, object.metadata.annotations['kube-ripple.dev/bound'].contains('"secret/' + x5.?rbd.?secretRef.?name.orValue('') + '":')) || object.spec.?volumes.orValue([]).exists(x5, object.metadata.annotations['kube-ripple.dev/bound'].contains('"secret/' + x5.?scaleIO.?secretRef.?name.orValue('') + '":')) || object.spec.?volumes.orValue([]).exists(x5, object.metadata.annotations['kube-ripple.dev/bound'].contains('"secret/' + x5.?storageos.?secretRef.?name.orValue('') + '":')))

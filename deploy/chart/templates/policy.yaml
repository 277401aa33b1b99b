{{- if eq (include "atoll.pullRights" .) "Confined" -}}
# RBAC can't confine a permission to the namespaces of one prefix.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "atoll.pullMetadata" . | nindent 2 }}
spec:
  failurePolicy: Fail
  # Server-side apply treats this field as atomic, so omitting a default would count as a change.
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - apiGroups: [""]
        apiVersions: ["*"]
        resources: [namespaces, secrets, serviceaccounts]
        scope: "*"
        operations: [CREATE, UPDATE, DELETE]
      - apiGroups: [rbac.authorization.k8s.io]
        apiVersions: ["*"]
        resources: [roles, rolebindings]
        scope: "*"
        operations: [CREATE, UPDATE, DELETE]
      - apiGroups: [coordination.k8s.io]
        apiVersions: ["*"]
        resources: [leases]
        resourceNames: [heartbeat]
        scope: "*"
        operations: [CREATE, UPDATE, DELETE]
  matchConditions:
    - name: controller-manager
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:{{ include "atoll.name" . }}'
  validations:
    - expression: "(request.resource.resource == 'namespaces' ? request.name : request.namespace).startsWith('atoll-member-')"
      message: Atoll's controller-manager may write this only in the namespaces atoll-member-*
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- include "atoll.pullMetadata" . | nindent 2 }}
spec:
  policyName: {{ include "atoll.name" . }}-pull
  validationActions: [Deny]
{{- end }}

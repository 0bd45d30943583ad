//! The `spec` of each policy kind, as of Kyverno 1.17 and Kubernetes 1.34.

use super::shape::Shape::{self, Any, Flag, Labels, List, OneOf, Record, Text, Whole};

const TEXTS: Shape = List(&Text);
const SELECTOR: Shape = Record(&[
    ("matchLabels", Labels),
    ("matchExpressions", List(&Record(&[("key! operator!", Text), ("values", TEXTS)]))),
]);

const NAMED_EXPRESSIONS: Shape = List(&Record(&[("name! expression!", Text)]));
const VALIDATIONS: Shape = List(&Record(&[("expression! message messageExpression reason", Text)]));
const AUDIT_ANNOTATIONS: Shape = List(&Record(&[("key! valueExpression!", Text)]));
const PARAMETER_KIND: Shape = Record(&[("apiVersion kind", Text)]);
const PARAMETER_REF: Shape = Record(&[("name namespace parameterNotFoundAction", Text), ("selector", SELECTOR)]);
const RESOURCE_RULE: Shape =
    Record(&[("apiGroups apiVersions operations resourceNames resources", TEXTS), ("scope", Text)]);
const CONSTRAINTS: Shape = Record(&[
    ("resourceRules excludeResourceRules", List(&RESOURCE_RULE)),
    ("namespaceSelector objectSelector", SELECTOR),
    ("matchPolicy", Text),
]);
const SWITCH: Shape = Record(&[("enabled", Flag)]);

pub(super) const VALIDATING_POLICY: Shape = Record(&[
    ("matchConstraints", CONSTRAINTS),
    ("matchConditions variables", NAMED_EXPRESSIONS),
    ("validations", VALIDATIONS),
    ("auditAnnotations", AUDIT_ANNOTATIONS),
    ("validationActions", List(&OneOf(&["Deny", "Audit", "Warn"]))),
    ("failurePolicy", Text),
    (
        "autogen",
        Record(&[("podControllers", Record(&[("controllers", TEXTS)])), ("validatingAdmissionPolicy", SWITCH)]),
    ),
    ("evaluation", Record(&[("admission background", SWITCH), ("mode", Text)])),
    ("webhookConfiguration", Record(&[("timeoutSeconds", Whole)])),
]);

pub(super) const ADMISSION_POLICY: Shape = Record(&[
    ("matchConstraints", CONSTRAINTS),
    ("matchConditions variables", NAMED_EXPRESSIONS),
    ("validations", VALIDATIONS),
    ("auditAnnotations", AUDIT_ANNOTATIONS),
    ("paramKind", PARAMETER_KIND),
    ("failurePolicy", Text),
]);

pub(super) const BINDING: Shape = Record(&[
    ("policyName", Text),
    ("matchResources", CONSTRAINTS),
    ("paramRef", PARAMETER_REF),
    ("validationActions", TEXTS),
]);

pub(super) const CEL_EXCEPTION: Shape = Record(&[
    ("policyRefs", List(&Record(&[("kind name", Text)]))),
    ("matchConditions", NAMED_EXPRESSIONS),
    ("images allowedValues", TEXTS),
    ("reportResult", Text),
]);

const RESOURCES: Shape = Record(&[
    ("kinds names namespaces", TEXTS),
    ("name", Text),
    ("annotations", Labels),
    ("selector namespaceSelector", SELECTOR),
    ("operations", List(&OneOf(&["CREATE", "UPDATE", "DELETE", "CONNECT"]))),
]);
const SUBJECTS: Shape = List(&Record(&[("apiGroup kind! name! namespace", Text)]));
const FILTERS: Shape =
    List(&Record(&[("resources", RESOURCES), ("roles clusterRoles", TEXTS), ("subjects", SUBJECTS)]));
const MATCH: Shape =
    Record(&[("any all", FILTERS), ("resources", RESOURCES), ("roles clusterRoles", TEXTS), ("subjects", SUBJECTS)]);

const API_CALL: Shape = Record(&[
    ("urlPath jmesPath", Text),
    ("method", OneOf(&["GET", "POST"])),
    ("default", Any),
    ("data", List(&Record(&[("key!", Text), ("value", Any)]))),
    ("service", Record(&[("url! caBundle", Text), ("headers", List(&Record(&[("key! value!", Text)])))])),
]);
const CONTEXT: Shape = List(&Record(&[
    ("name!", Text),
    ("apiCall", API_CALL),
    ("configMap", Record(&[("name! namespace", Text)])),
    ("globalReference", Record(&[("name! jmesPath", Text)])),
    ("imageRegistry", Record(&[("reference! jmesPath", Text), ("imageRegistryCredentials", Any)])),
    ("variable", Record(&[("jmesPath", Text), ("value default", Any)])),
]));

const ACTION: Shape = OneOf(&["Audit", "Enforce", "audit", "enforce"]);
const OVERRIDES: Shape = List(&Record(&[("action", ACTION), ("namespaces", TEXTS), ("namespaceSelector", SELECTOR)]));
const DENY: Shape = Record(&[("conditions", Any)]);
const EXCLUSIONS: Shape = List(&Record(&[("controlName restrictedField", Text), ("images values", TEXTS)]));
const VALIDATE: Shape = Record(&[
    ("message", Text),
    ("failureAction", OneOf(&["Audit", "Enforce"])),
    ("failureActionOverrides", OVERRIDES),
    ("allowExistingViolations", Flag),
    ("pattern anyPattern assert manifests", Any),
    ("deny", DENY),
    ("podSecurity", Record(&[("level version", Text), ("exclude", EXCLUSIONS)])),
    (
        "cel",
        Record(&[
            ("expressions", VALIDATIONS),
            ("variables", NAMED_EXPRESSIONS),
            ("auditAnnotations", AUDIT_ANNOTATIONS),
            ("paramKind", PARAMETER_KIND),
            ("paramRef", PARAMETER_REF),
            ("generate", Flag),
        ]),
    ),
    (
        "foreach",
        List(&Record(&[
            ("list", Text),
            ("elementScope", Flag),
            ("context", CONTEXT),
            ("deny", DENY),
            ("preconditions pattern anyPattern foreach", Any),
        ])),
    ),
]);

const MUTATE: Shape = Record(&[
    ("patchStrategicMerge", Any),
    ("patchesJson6902", Text),
    ("mutateExistingOnPolicyUpdate", Flag),
    (
        "targets",
        List(&Record(&[
            ("apiVersion kind name namespace uid", Text),
            ("selector", SELECTOR),
            ("context", CONTEXT),
            ("preconditions", Any),
        ])),
    ),
    (
        "foreach",
        List(&Record(&[
            ("list patchesJson6902", Text),
            ("order", OneOf(&["Ascending", "Descending"])),
            ("context", CONTEXT),
            ("preconditions patchStrategicMerge foreach", Any),
        ])),
    ),
]);

const CLONE: Shape = Record(&[("name namespace", Text)]);
const CLONE_LIST: Shape = Record(&[("kinds", TEXTS), ("namespace", Text), ("selector", SELECTOR)]);
const GENERATE: Shape = Record(&[
    ("apiVersion kind name namespace uid", Text),
    ("synchronize generateExisting orphanDownstreamOnPolicyDelete", Flag),
    ("data", Any),
    ("clone", CLONE),
    ("cloneList", CLONE_LIST),
    (
        "foreach",
        List(&Record(&[
            ("list apiVersion kind name namespace uid", Text),
            ("context", CONTEXT),
            ("data preconditions", Any),
            ("clone", CLONE),
            ("cloneList", CLONE_LIST),
        ])),
    ),
]);

const RULE: Shape = Record(&[
    ("name!", Text),
    ("match! exclude", MATCH),
    ("context", CONTEXT),
    ("preconditions imageExtractors", Any),
    ("celPreconditions", NAMED_EXPRESSIONS),
    ("validate", VALIDATE),
    ("mutate", MUTATE),
    ("generate", GENERATE),
    ("verifyImages", List(&Any)),
    ("reportProperties", Labels),
    ("skipBackgroundRequests", Flag),
]);
const FAILURE_POLICY: Shape = OneOf(&["Fail", "Ignore"]);

pub(super) const CLASSIC_POLICY: Shape = Record(&[
    ("rules", List(&RULE)),
    ("admission background emitWarning schemaValidation useServerSideApply", Flag),
    ("generateExisting generateExistingOnPolicyUpdate mutateExistingOnPolicyUpdate", Flag),
    ("applyRules", OneOf(&["All", "One"])),
    ("failurePolicy", FAILURE_POLICY),
    ("validationFailureAction", ACTION),
    ("validationFailureActionOverrides", OVERRIDES),
    ("webhookTimeoutSeconds", Whole),
    (
        "webhookConfiguration",
        Record(&[("failurePolicy", FAILURE_POLICY), ("timeoutSeconds", Whole), ("matchConditions", NAMED_EXPRESSIONS)]),
    ),
]);

pub(super) const CLASSIC_EXCEPTION: Shape = Record(&[
    ("exceptions!", List(&Record(&[("policyName!", Text), ("ruleNames!", TEXTS)]))),
    ("match!", Record(&[("any all", FILTERS)])),
    ("background", Flag),
    ("conditions", Any),
    ("podSecurity", EXCLUSIONS),
]);

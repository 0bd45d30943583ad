//! The kinds that are known without a server or a CRD.

use k8s_openapi::api::{
    admissionregistration::v1 as admission, apps::v1 as apps, autoscaling::v2 as autoscaling, batch::v1 as batch,
    coordination::v1 as coordination, core::v1 as core, discovery::v1 as discovery, networking::v1 as networking,
    node::v1 as node, policy::v1 as policy, rbac::v1 as rbac, scheduling::v1 as scheduling, storage::v1 as storage,
};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use k8s_openapi::kube_aggregator::pkg::apis::apiregistration::v1::APIService;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::shape;
use crate::cluster::{Kind, ResourceType, Served, kinds};

/// The custom kinds of the product's subjects that belong to the whole cluster, which no guess would get right.
pub(super) static OURS: [Kind; 5] = [
    kinds::CLUSTER_POLICY,
    kinds::VALIDATING_POLICY,
    kinds::CLUSTER_POLICY_REPORT,
    kinds::CLUSTER_REPORT,
    Kind::cluster_wide("gateway.networking.k8s.io", "GatewayClass", "gatewayclasses"),
];

pub(super) fn listed(resource: ResourceType, aliases: &[&str]) -> Served {
    let own = |texts: &[&str]| texts.iter().map(|text| (*text).to_owned()).collect();
    Served {
        resource,
        aliases: own(aliases),
        verbs: own(&["get", "list", "watch", "create", "update"]),
        subresources: Vec::new(),
    }
}

type BuiltIn = (Served, fn() -> Option<Value>);

fn of<K: kube::Resource<DynamicType = (), Scope: 'static> + DeserializeOwned>(aliases: &[&str]) -> BuiltIn {
    (listed(ResourceType::of::<K>(), aliases), shape::of::<K>)
}

pub(super) fn served() -> Vec<Served> {
    all().into_iter().map(|(served, _)| served).collect()
}

/// The fields of a built-in kind and their types.
pub(crate) fn schema(resource: &ResourceType) -> Option<Value> {
    all().into_iter().find(|(served, _)| served.resource == *resource).and_then(|(_, schema)| schema())
}

fn all() -> Vec<BuiltIn> {
    vec![
        of::<core::ConfigMap>(&["cm"]),
        of::<core::Endpoints>(&["ep"]),
        of::<core::Event>(&["ev"]),
        of::<core::LimitRange>(&["limits"]),
        of::<core::Namespace>(&["ns"]),
        of::<core::Node>(&["no"]),
        of::<core::PersistentVolume>(&["pv"]),
        of::<core::PersistentVolumeClaim>(&["pvc"]),
        of::<core::Pod>(&["po"]),
        of::<core::PodTemplate>(&[]),
        of::<core::ReplicationController>(&["rc"]),
        of::<core::ResourceQuota>(&["quota"]),
        of::<core::Secret>(&[]),
        of::<core::Service>(&["svc"]),
        of::<core::ServiceAccount>(&["sa"]),
        of::<apps::DaemonSet>(&["ds"]),
        of::<apps::Deployment>(&["deploy"]),
        of::<apps::ReplicaSet>(&["rs"]),
        of::<apps::StatefulSet>(&["sts"]),
        of::<autoscaling::HorizontalPodAutoscaler>(&["hpa"]),
        of::<batch::CronJob>(&["cj"]),
        of::<batch::Job>(&[]),
        of::<networking::Ingress>(&["ing"]),
        of::<networking::IngressClass>(&[]),
        of::<networking::NetworkPolicy>(&["netpol"]),
        of::<policy::PodDisruptionBudget>(&["pdb"]),
        of::<rbac::ClusterRole>(&[]),
        of::<rbac::ClusterRoleBinding>(&[]),
        of::<rbac::Role>(&[]),
        of::<rbac::RoleBinding>(&[]),
        of::<storage::CSIDriver>(&[]),
        of::<storage::StorageClass>(&["sc"]),
        of::<admission::MutatingWebhookConfiguration>(&[]),
        of::<admission::ValidatingAdmissionPolicy>(&[]),
        of::<admission::ValidatingAdmissionPolicyBinding>(&[]),
        of::<admission::ValidatingWebhookConfiguration>(&[]),
        of::<coordination::Lease>(&[]),
        of::<discovery::EndpointSlice>(&[]),
        of::<node::RuntimeClass>(&[]),
        of::<scheduling::PriorityClass>(&["pc"]),
        of::<CustomResourceDefinition>(&["crd", "crds"]),
        of::<APIService>(&[]),
    ]
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_built_in_kind_has_a_schema() {
        for (served, schema) in super::all() {
            assert!(schema().is_some_and(|schema| schema["properties"]["metadata"].is_object()), "{served:?}");
        }
    }
}

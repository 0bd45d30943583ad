apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
metadata: {name: edge}
spec: {controllerName: gateway.example/controller}
status:
  conditions:
    - {type: Accepted, status: "True", reason: Accepted, message: Class accepted, lastTransitionTime: $ago 72h}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: public, namespace: platform}
spec:
  gatewayClassName: edge
  listeners:
    - {name: http, protocol: HTTP, port: 80, allowedRoutes: {namespaces: {from: All}}}
    - name: https
      protocol: HTTPS
      port: 443
      tls: {certificateRefs: [{name: public-tls}]}
      allowedRoutes: {namespaces: {from: All}}
status:
  addresses: [{type: IPAddress, value: 192.0.2.20}]
  conditions:
    - {type: Accepted, status: "True", reason: Accepted, message: Gateway accepted, lastTransitionTime: $ago 72h}
    - {type: Programmed, status: "True", reason: Programmed, message: Address assigned, lastTransitionTime: $ago 72h}
---
apiVersion: v1
kind: Secret
metadata: {name: public-tls, namespace: platform}
type: kubernetes.io/tls
stringData: $certificate 75 shop.example *.shop.example

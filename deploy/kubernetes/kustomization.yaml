# Three nodes in the namespace skein. docs/deploy.md says how to start them.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: skein
resources: [nodes.yaml, services.yaml]
images:
  - {name: skein, newName: registry.example.com/skein, newTag: "1"}
configMapGenerator:
  - name: skein
    files: [skein.toml]
    # A changed file then restarts nothing, and `skein reload` applies it.
    options: {disableNameSuffixHash: true}

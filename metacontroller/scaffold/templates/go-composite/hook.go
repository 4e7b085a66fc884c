// Gives each App a Deployment and a Service.
package main

// Request has the fields that sync reads. Add others as you need them.
type Request struct {
	Parent struct {
		Metadata struct{ Name string }
		Spec     struct {
			Image    string
			Replicas int
			Port     int
		}
	}
	// Those that exist, by kind and then by name.
	Children struct {
		Deployments map[string]struct {
			Status struct{ ReadyReplicas int }
		} `json:"Deployment.apps/v1"`
	}
}

// Reply has all children that should exist. Any other child is deleted.
type Reply struct {
	Children []Object `json:"children"`
	Status   Object   `json:"status"`
}

// sync says what one App should have. It is called whenever that or one of its children changes.
func sync(request Request) (Reply, error) {
	name := request.Parent.Metadata.Name
	spec := request.Parent.Spec
	labels := Object{"example.com/app": name}
	container := Object{"name": "app", "image": spec.Image, "ports": []Object{{"containerPort": spec.Port}}}
	deployment := Object{
		"apiVersion": "apps/v1",
		"kind":       "Deployment",
		"metadata":   Object{"name": name},
		"spec": Object{
			"replicas": spec.Replicas,
			"selector": Object{"matchLabels": labels},
			"template": Object{
				"metadata": Object{"labels": labels},
				"spec":     Object{"containers": []Object{container}},
			},
		},
	}
	service := Object{
		"apiVersion": "v1",
		"kind":       "Service",
		"metadata":   Object{"name": name},
		"spec":       Object{"selector": labels, "ports": []Object{{"port": 80, "targetPort": spec.Port}}},
	}
	ready := request.Children.Deployments[name].Status.ReadyReplicas
	return Reply{Children: []Object{deployment, service}, Status: Object{"readyReplicas": ready}}, nil
}

var hooks = Hooks{"/sync": handler(sync)}

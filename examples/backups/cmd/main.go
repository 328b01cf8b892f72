// The manager of the backup operator.
package main

import (
	"flag"
	"os"

	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	backupsv1 "example.com/backups/api/v1"
	"example.com/backups/internal/controller"
)

func main() {
	probes := flag.String("health-probe-bind-address", "127.0.0.1:8081", "Where /readyz is served.")
	flag.Parse()
	ctrl.SetLogger(zap.New())
	if err := run(*probes); err != nil {
		ctrl.Log.Error(err, "the manager has stopped")
		os.Exit(1)
	}
}

func run(probes string) error {
	backupsv1.AddToScheme(clientgoscheme.Scheme)
	manager, err := ctrl.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{
		HealthProbeBindAddress: probes,
		Metrics:                metrics.Options{BindAddress: "0"},
	})
	if err != nil {
		return err
	}
	reconciler := controller.BackupReconciler{Client: manager.GetClient(), APIReader: manager.GetAPIReader()}
	if err := reconciler.SetupWithManager(manager); err != nil {
		return err
	}
	if err := manager.AddReadyzCheck("ping", healthz.Ping); err != nil {
		return err
	}
	return manager.Start(ctrl.SetupSignalHandler())
}

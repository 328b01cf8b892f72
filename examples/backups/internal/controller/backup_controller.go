// Package controller runs a Job for each Backup. It has a race, which docs/tutorial.md finds and
// fixes.
package controller

import (
	"context"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	backupsv1 "example.com/backups/api/v1"
)

// BackupReconciler reconciles a Backup.
type BackupReconciler struct {
	client.Client
	// APIReader reads from the server. The cache might not show yet that a Job has been started.
	APIReader client.Reader
}

// Reconcile starts the backup's Job, and reports when it has succeeded.
func (r *BackupReconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	var backup backupsv1.Backup
	if err := r.APIReader.Get(ctx, req.NamespacedName, &backup); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	switch backup.Status.Phase {
	case "":
		return ctrl.Result{}, r.start(ctx, &backup)
	case backupsv1.Running:
		return ctrl.Result{}, r.finish(ctx, &backup)
	}
	return ctrl.Result{}, nil
}

func (r *BackupReconciler) start(ctx context.Context, backup *backupsv1.Backup) error {
	job := &batchv1.Job{Spec: jobSpec(backup.Spec.Database)}
	job.ObjectMeta = metav1.ObjectMeta{Namespace: backup.Namespace, GenerateName: backup.Name + "-"}
	if err := ctrl.SetControllerReference(backup, job, r.Scheme()); err != nil {
		return err
	}
	if err := r.Create(ctx, job); err != nil {
		return err
	}
	backup.Status = backupsv1.BackupStatus{Phase: backupsv1.Running, Job: job.Name}
	return r.Status().Update(ctx, backup)
}

func (r *BackupReconciler) finish(ctx context.Context, backup *backupsv1.Backup) error {
	var job batchv1.Job
	err := r.Get(ctx, client.ObjectKey{Namespace: backup.Namespace, Name: backup.Status.Job}, &job)
	if err != nil || job.Status.Succeeded == 0 {
		return client.IgnoreNotFound(err)
	}
	backup.Status.Phase = backupsv1.Done
	return r.Status().Update(ctx, backup)
}

func jobSpec(database string) batchv1.JobSpec {
	dump := corev1.Container{Name: "dump", Image: "example.com/dump", Args: []string{database}}
	pod := corev1.PodSpec{RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{dump}}
	return batchv1.JobSpec{Template: corev1.PodTemplateSpec{Spec: pod}}
}

// SetupWithManager registers the reconciler.
func (r *BackupReconciler) SetupWithManager(manager ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(manager).For(&backupsv1.Backup{}).Owns(&batchv1.Job{}).Complete(r)
}

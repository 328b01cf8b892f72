// Package v1 holds the API group backups.example.com.
package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Phase says how far a backup has come.
type Phase string

// A backup is Running until its Job has succeeded.
const (
	Running Phase = "Running"
	Done    Phase = "Done"
)

// BackupSpec says what to back up.
type BackupSpec struct {
	Database string `json:"database"`
}

// BackupStatus reports on the Job that makes the backup.
type BackupStatus struct {
	Phase Phase  `json:"phase,omitempty"`
	Job   string `json:"job,omitempty"`
}

// Backup asks for one backup of a database.
type Backup struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   BackupSpec   `json:"spec"`
	Status BackupStatus `json:"status,omitempty"`
}

// BackupList is a list of backups.
type BackupList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Backup `json:"items"`
}

// DeepCopyObject implements runtime.Object.
func (b *Backup) DeepCopyObject() runtime.Object {
	out := *b
	out.ObjectMeta = *b.ObjectMeta.DeepCopy()
	return &out
}

// DeepCopyObject implements runtime.Object.
func (l *BackupList) DeepCopyObject() runtime.Object {
	out := &BackupList{TypeMeta: l.TypeMeta, ListMeta: *l.ListMeta.DeepCopy()}
	for _, item := range l.Items {
		out.Items = append(out.Items, *item.DeepCopyObject().(*Backup))
	}
	return out
}

// AddToScheme registers the kinds of this group.
func AddToScheme(scheme *runtime.Scheme) {
	version := schema.GroupVersion{Group: "backups.example.com", Version: "v1"}
	scheme.AddKnownTypes(version, &Backup{}, &BackupList{})
	metav1.AddToGroupVersion(scheme, version)
}

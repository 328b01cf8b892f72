description: a plain case for `seaworthy explore`, in Eraser's API
system: image-jobs

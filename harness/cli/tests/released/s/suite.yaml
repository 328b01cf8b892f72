timeout: 2s
features: {core: {base: a ConfigMap is kept}, extended: {more: it is not claimed}}

name: shop
namespace: shop
install: [{manifests: objects.yaml}]
images: [image.tar]
processes:
  - {name: web, replaces: shop/web, metrics: {port: 80}}
  - {name: fickle, replaces: shop/fickle, mayExit: true}

# Lists of any other name are ignored.
- create:
    apiVersion: eraser.sh/v1
    kind: ImageList
    metadata: {name: imagelist}
    spec: {images: '${{ row.?images.orValue(["unused"]) }}'}

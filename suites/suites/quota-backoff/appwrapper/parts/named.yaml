apiVersion: mcad.ibm.com/v1beta1
kind: AppWrapper
metadata:
  name: ${{ namespace }}-${{ args.name }}

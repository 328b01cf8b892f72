# To the end of the case, no AppWrapper is refused because of its own earlier attempt.
# A stuck one would also time out later; this says why, and at once.
- name: never-stuck-on-itself
  absent: {apiVersion: mcad.ibm.com/v1beta1, kind: AppWrapper}
  where: >-
    object.?status.?conditions.orValue([]).exists(c,
    c.?reason.orValue('').contains('already exists'))
  stays: true

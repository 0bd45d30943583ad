apiVersion: v1
kind: ConfigMap
metadata:
  name: guestbook
data:
  title: Guestbook
  note: This comes from Git. Edit it here, and the next sync puts it back.

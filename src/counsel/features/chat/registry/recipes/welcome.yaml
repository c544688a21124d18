# Greets each new member. It needs the Server Members intent.
# welcome_setup chooses the channel: the one that it is run in.
actions:
  - key: welcome_setup
    kind: value_set
    params: {values: {welcome_channel: "{{channel.id}}"}}

  - key: welcome
    kind: message_send
    params:
      channel_id: "{{values.welcome_channel}}"
      content: "Welcome to {{server.name}}, {{user.mention}}!"

triggers:
  - {key: welcome, event: member_join, action: welcome}

# Buttons with which members take and drop roles.
# role_picker_setup makes the roles News and Events once, and posts the buttons.
# For a role that exists already, add a button with its id in `args`.
actions:
  - key: role_picker_setup
    kind: sequence
    params:
      steps:
        - kind: if
          params:
            condition: {equals: ["{{values.role_news|}}", ""]}
            then:
              - {kind: role_create, params: {name: News}}
              - {kind: value_set, params: {values: {role_news: "{{created.id}}"}}}
        - kind: if
          params:
            condition: {equals: ["{{values.role_events|}}", ""]}
            then:
              - {kind: role_create, params: {name: Events}}
              - {kind: value_set, params: {values: {role_events: "{{created.id}}"}}}
        - kind: message_send
          params: {content: "Click to take a role, and again to drop it.", components: [role_news, role_events]}

  - key: role_pick
    kind: sequence
    params:
      steps:
        - {kind: member_role_toggle, name: toggle, params: {role_id: "{{args.role}}"}}
        - {kind: reply_private, params: {content: "<@&{{args.role}}> {{toggle.change}}."}}

components:
  - {key: role_news, type: button, label: News, action: role_pick, args: {role: "{{values.role_news}}"}}
  - {key: role_events, type: button, label: Events, action: role_pick, args: {role: "{{values.role_events}}"}}

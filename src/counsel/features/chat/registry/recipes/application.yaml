# An application form. Reviewers approve or reject in a private channel, and approval gives a role.
# application_setup makes the roles Reviewer and Approved and that channel once, and posts the button.
actions:
  - key: application_setup
    kind: sequence
    params:
      steps:
        - kind: if
          params:
            condition: {equals: ["{{values.application_reviewer|}}", ""]}
            then:
              - {kind: role_create, params: {name: Reviewer}}
              - {kind: value_set, params: {values: {application_reviewer: "{{created.id}}"}}}
        - kind: if
          params:
            condition: {equals: ["{{values.application_role|}}", ""]}
            then:
              - {kind: role_create, params: {name: Approved}}
              - {kind: value_set, params: {values: {application_role: "{{created.id}}"}}}
        - kind: if
          params:
            condition: {equals: ["{{values.application_channel|}}", ""]}
            then:
              - kind: channel_create
                params:
                  name: applications
                  private: true
                  overwrites:
                    - {role_id: "{{values.application_reviewer}}", allow: [view_channel, read_message_history]}
              - {kind: value_set, params: {values: {application_channel: "{{created.id}}"}}}
        - {kind: message_send, params: {content: Apply to join us., components: [application_apply]}}

  - key: application_open
    kind: modal_open
    requires: {not: {role: "{{values.application_role}}"}}
    refusal: You have been approved already.
    params: {modal: application_form}

  - key: application_submit
    kind: sequence
    requires: {cooldown: 1d}
    params:
      steps:
        - kind: message_send
          params:
            channel_id: "{{values.application_channel}}"
            content: "Application from {{user.name}} ({{user.id}})"
            embed:
              fields:
                - {name: About them, value: "{{form.about}}"}
                - {name: Why they apply, value: "{{form.why|(not given)}}"}
            components: [application_approve, application_reject]
            data: {applicant: "{{user.id}}"}
        - {kind: reply_private, params: {content: Thank you. You will get the answer by DM.}}

  - key: application_decide
    kind: sequence
    requires:
      any: [{role: "{{values.application_reviewer}}"}, {permission: manage_roles}]
    refusal: Only a reviewer can decide this.
    params:
      steps:
        - kind: if
          params:
            condition: {equals: ["{{args.verdict}}", approved]}
            then:
              - kind: member_role_add
                params: {user_id: "{{data.applicant}}", role_id: "{{values.application_role}}"}
        - kind: message_edit
          params: {content: "{{message.content}}: {{args.verdict}} by {{user.name}}", components: []}
        - kind: dm_send
          optional: true
          params: {user_id: "{{data.applicant}}", content: "Your application to {{server.name}} was {{args.verdict}}."}

components:
  - {key: application_apply, type: button, label: Apply, style: primary, action: application_open}
  - key: application_form
    type: modal
    title: Application
    fields:
      - {key: about, label: Tell us about yourself, long: true}
      - {key: why, label: "Why do you want to join?", long: true, required: false}
    action: application_submit
  - key: application_approve
    type: button
    label: Approve
    style: success
    once: true
    action: application_decide
    args: {verdict: approved}
  - key: application_reject
    type: button
    label: Reject
    style: danger
    once: true
    action: application_decide
    args: {verdict: rejected}

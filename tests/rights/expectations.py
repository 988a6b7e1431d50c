"""Who may use each route. A new route needs a line here, unless a line with * already says it right.

A line has a level and then routes. `reader/writer` gives one level for GET and one for the other methods,
and `POST:route` speaks of one method. The first route that matches counts. Keep * to the stricter levels.
"""

EVERYONE = ("anonymous", "outsider", "member", "lead", "owner", "admin")
LEVELS = {
    "anyone": EVERYONE,
    "user": EVERYONE[1:],
    "member": EVERYONE[2:],  # of the VC that the job, the template or the page belongs to
    "lead": ("lead", "admin"),
    "owner": ("owner", "admin"),
    "self": ("owner",),
    "admin": ("admin",),
    "link": (),  # it takes a signed link, or an answer of the provider, and no account will do
}

PAGES = """
admin         /admin/* /metrics
anyone        /healthz /readyz /livez /api/docs /login/ /login/sign-on/ /logout/confirm/
link          /invitation/ /login/sign-on/return/
user          / /jobs/ /jobs/{action}/ /submit/ /cluster/ /cluster/map/ /cluster/warnings/ /usage/
user          /usage/usage.csv /marketplace/ /marketplace/new/ /marketplace/import/
user          /logout/ /login/program/ /notifications/ /notifications/read/ /access/ /access/{name}/withdraw/
user          /profile/ /profile/email/ /profile/notifications/ /profile/password/ /profile/connect/
user          /profile/tokens/ /profile/ssh-keys/ /profile/ssh-keys/remove/ /profile/secrets/
user          /profile/secrets/delete/
self          /profile/tokens/{token_id}/revoke/ /jobs/*/open/*
member/lead   /vcs/{name}/*
member        /marketplace/{key}/use/ /marketplace/{key}/copy/ /jobs/*/clone/ /jobs/*/template/
member        /jobs/*/debug/
owner         /marketplace/{key}/edit/ /jobs/*/output/* /jobs/*/stop/
member/owner  /marketplace/{key}/* /jobs/{username}/{name}/*
"""

API = """
anyone        /info /openapi.json /authn/info /authn/basic/login /authn/oidc/login /authn/oidc/logout
anyone        POST:/tokens
link          /logs/{stream}
user          /authn/basic/logout /tokens /tokens/check /tokens/application /users/me /secrets /secrets/{name}
user          /ssh-keys /ssh-keys/{key} /access-requests POST:/virtual-clusters/{vc}/access-requests
user          /notifications /notifications/read /notifications/subscription /alerts /alerts/history
user          GET:/jobs /jobs/bulk /jobs/{job}/job-attempts/healthz /usage /usage.csv /kubernetes/nodes
user          /overview /cluster/activity /cluster/health /cluster/map /cluster/sku-types
user          /marketplace/import /marketplace/items /marketplace/tags /snapshots /snapshots/{digest}
user/admin    /users /users/{username} /groups /groups/{group} /storages /cluster/sku-types/{sku}
user/admin    /virtual-clusters /virtual-clusters/{vc} /virtual-clusters/{vc}/sku-types
user/admin    /device-profiles /device-profiles/{profile}
self          /tokens/{token} /jobs/{job}/connections /jobs/{job}/ssh
owner         /jobs/{job}/output* PUT:/alerts/{alert}/snooze
admin         /jobs/{job}/nudge /jobs/{job}/owner
member        POST:/jobs /jobs/preview /jobs/{job}/clone /marketplace/items/{item}/jobs /*/standings
member/lead   /virtual-clusters/{vc}/members* /virtual-clusters/{vc}/access-requests/*
member/owner  /jobs/{job}* /arrays/* /marketplace/items/*
member/admin  /storages/{storage}
admin         /alert-rules* /alerts/* /attention /audit /cluster/* /devices /groups/* /holds* /invitations
admin         /kubernetes/* /nodes* /pools* /quota/* /retention /storages/* /user-imports /users/*
admin         /virtual-clusters/* /webhooks*
"""

SOCKETS = """
user          /ws/jobs/
member        /ws/jobs/{username}/{name}/*
"""

from varisource_services.api.guard import guarded_router

router = guarded_router("charts")

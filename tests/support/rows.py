"""Saves the database's rows and puts them back, for a fraction of what the services take to make them."""

from django.apps import apps
from django.db import connection, transaction


def save_rows():
    saved = {}
    with connection.cursor() as cursor:
        for model in apps.get_app_config("scheduler").get_models(include_auto_created=True):
            table = connection.ops.quote_name(model._meta.db_table)
            cursor.execute(f"SELECT * FROM {table}")
            if rows := cursor.fetchall():
                saved[table] = rows
    return saved


def restore_rows(saved):
    with transaction.atomic(), connection.cursor() as cursor:
        for table, rows in saved.items():
            cursor.execute(f"DELETE FROM {table}")
            cursor.executemany(f"INSERT INTO {table} VALUES ({', '.join(['%s'] * len(rows[0]))})", rows)
